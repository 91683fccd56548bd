"""Learns look-ups: reads that follow from a result or from a value that the user gave."""
