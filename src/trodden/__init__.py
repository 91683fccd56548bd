"""Procedural memory for fleets of LLM agents."""

from trodden.errors import TroddenError
from trodden.memory import Memory
from trodden.recall import Decision

__all__ = ["Decision", "Memory", "TroddenError"]
