"""Turns evidence into authority, and takes it away."""
