"""Judging procedures against what agents really did."""
