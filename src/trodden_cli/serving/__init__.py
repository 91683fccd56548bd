"""Wires the services to Kafka."""
