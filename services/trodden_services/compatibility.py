"""Whether a tool's new contract still honours every call that its old one did."""

from trodden.catalogue import Tool, without_prose
from trodden.values import Json

_WIDENABLE = ("properties", "required", "enum")


def honours(new: Tool, old: Tool) -> bool:
    """It may gain optional parameters and allowed values, and require less. Anything else may break."""
    return new.effect == old.effect and _accepts(without_prose(new.schema), without_prose(old.schema))


def _accepts(new: Json, old: Json) -> bool:
    if new == old or not (isinstance(new, dict) and isinstance(old, dict)):
        return bool(new == old)
    try:
        return (
            all(new.get(key) == old.get(key) for key in {*new, *old}.difference(_WIDENABLE))
            and all(name in old.get("required", ()) for name in new.get("required", ()))
            and ("enum" not in new or all(value in new["enum"] for value in old["enum"]))
            and all(_accepts(new["properties"][name], was) for name, was in old.get("properties", {}).items())
        )
    except (KeyError, TypeError, AttributeError):  # a part is gone, or is not what JSON Schema says
        return False
