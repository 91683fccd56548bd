"""The append-only history in DuckDB."""
