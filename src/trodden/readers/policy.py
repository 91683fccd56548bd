"""Policies: the two that are built in, and TOML files of settings."""

import tomllib
from os import PathLike
from pathlib import Path

import msgspec

from trodden.errors import TroddenError
from trodden.policy import DEFAULT, LAB, Policy
from trodden.readers.documents import read_document
from trodden.rule_checks import check_rules

BUILT_IN = {policy.name: policy for policy in (DEFAULT, LAB)}


def read_policy(name_or_path: str | PathLike[str]) -> Policy:
    """A file's settings replace those of the default policy, or of the lab policy if it says `lab = true`."""
    if name_or_path in BUILT_IN:
        return BUILT_IN[str(name_or_path)]
    path = Path(name_or_path)
    if not path.exists():
        raise TroddenError(f"{path}: no such policy; give {', '.join(BUILT_IN)} or the path of a TOML file")
    return read_document(path, lambda text: _policy_of(text, path.stem))


def _policy_of(text: str, stem: str) -> Policy:
    try:
        settings = tomllib.loads(text)
        if unknown := sorted(settings.keys() - set(Policy.__struct_fields__)):
            known = ", ".join(Policy.__struct_fields__)
            raise TroddenError(f"`{unknown[0]}` is not a setting; the settings are {known}")
        base = LAB if settings.get("lab") is True else DEFAULT
        policy = msgspec.convert({**msgspec.structs.asdict(base), "name": stem, **settings}, Policy)
    except tomllib.TOMLDecodeError as error:
        raise TroddenError(f"not valid TOML: {error}") from None
    except RecursionError:
        raise TroddenError("it is nested too deeply for a policy") from None
    except msgspec.ValidationError as error:
        raise TroddenError(str(error).replace("`$.", "`")) from None
    check_rules(policy)
    return msgspec.structs.replace(policy, name=_honest_name(policy, stem))


def _honest_name(policy: Policy, stem: str) -> str:
    """Outputs show the name, so a file can neither pass for a built-in policy nor hide that it is lab."""
    if BUILT_IN.get(policy.name) == policy:
        return policy.name
    name = policy.name.strip() or stem
    if name in BUILT_IN:
        name = f"{name} file"
    return f"{LAB.name} ({name})" if policy.lab else name
