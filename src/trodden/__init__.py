"""Procedural memory for fleets of LLM agents."""

from trodden.errors import TroddenError
from trodden.memory import Memory
from trodden.recall import Decision
from trodden.running import Run

__all__ = ["Decision", "Memory", "Run", "TroddenError"]
