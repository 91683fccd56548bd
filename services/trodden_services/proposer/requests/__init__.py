"""Learns whole requests: procedures that may write."""
