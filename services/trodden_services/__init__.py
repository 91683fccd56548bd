"""The deciders, and the runners that drive them."""
