"""Compares live procedures with what agents go on to do."""
