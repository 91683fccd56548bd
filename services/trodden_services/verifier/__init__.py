"""Checks each proposed version and replays it over the casebook."""
