"""Advice for the steps that no procedure takes. It never executes anything."""
