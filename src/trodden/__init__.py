"""Procedural memory for fleets of LLM agents."""

from trodden.errors import TroddenError
from trodden.graph.advice import Advice
from trodden.memory import Memory
from trodden.recall import Decision
from trodden.running import Run

__all__ = ["Advice", "Decision", "Memory", "Run", "TroddenError"]
