"""Learning and refining an agent's graph."""
