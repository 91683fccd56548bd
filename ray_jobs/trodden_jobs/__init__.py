"""Replay in sandboxes."""
