"""How long to leave an unavailable gateway alone."""

import random

_SHORTEST, _LONGEST = 0.1, 5.0


def pause(failures: int, asked: float = 0.0) -> float:
    """Seconds. It is spread at random, so that a fleet of agents does not come back all at once."""
    doubled: float = _SHORTEST * 2 ** min(failures, 10)
    return max(min(asked, _LONGEST), min(doubled, _LONGEST) * random.uniform(0.5, 1))
