"""Wrappers for the models of agent frameworks. Each module imports its own framework."""
