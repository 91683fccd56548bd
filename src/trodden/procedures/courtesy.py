"""The closed class of words around a request that do not change what it asks."""

import re

_MARKS = ".!? \t\r\n"

_ASKING = r"(?:can|could|would|will) you"
_OPENER = rf"(?:hi|hello|hey)[,!]|please,?|kindly|{_ASKING}|i (?:need|want|would like) (?:you )?to"
OPENING = rf"\s*(?i:(?:{_OPENER}|i['’]d like (?:you )?to)\s+){{0,4}}"

_REPEATED = rf"[.!?]\s+{_ASKING} (?:please )?do (?:that|this|it)(?: for me)?(?:,? please)?"
_PLEASE = r",?\s+please"
_THANKS = r"[,.!?]\s+(?:thanks|thank you)(?: (?:very|so) much| a lot| in advance)?"


def ending(after_free_text: bool) -> str:
    """A "please" or a "thanks" that follows free text could be part of it."""
    polite = f"(?:{_REPEATED})?" if after_free_text else f"(?:{_PLEASE})?(?:{_REPEATED})?(?:{_THANKS})?"
    return f"(?i:{polite})[{re.escape(_MARKS)}]*"


def without_opening(text: str) -> str:
    return re.sub(f"^{OPENING}", "", text)


def without_ending(text: str, after_free_text: bool) -> str:
    return re.sub(rf"{ending(after_free_text)}\Z", "", text, count=1)
