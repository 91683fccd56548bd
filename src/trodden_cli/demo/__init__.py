"""`trodden demo`: a lending library, a scripted agent at its desk, and what Trodden makes of them."""
