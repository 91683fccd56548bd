"""Readers that turn recorded episodes into traces."""
