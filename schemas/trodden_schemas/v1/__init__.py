"""The first version of the event contract."""
