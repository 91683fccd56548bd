"""Learns procedures from traces. It only proposes."""
