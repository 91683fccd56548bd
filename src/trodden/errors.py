"""The one error that users are meant to see."""


class TroddenError(Exception):
    """Something the user can put right. The message names the place, the cause and the way out."""
