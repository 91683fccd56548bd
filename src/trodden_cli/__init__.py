"""The command line: the one place that wires things together."""
