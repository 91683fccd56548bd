"""Procedural memory for fleets of LLM agents."""
