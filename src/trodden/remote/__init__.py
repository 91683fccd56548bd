"""How a `Memory` follows a gateway and reports to it, without ever making the agent wait."""
