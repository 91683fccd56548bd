"""Sandboxes that others wrote, made to look like ours."""
