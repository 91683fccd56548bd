"""The gateway: the one HTTP door between agents and operators, and the fleet."""
