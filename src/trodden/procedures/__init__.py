"""The typed procedure, its checker and its one interpreter."""
