"""The Avro schemas of Trodden's events, in every released version."""
