"""What stands where a secret stood. It is one word, and as safe in a URL or a header as in JSON."""

import hmac
import re

from trodden.values import Json, canonical, digest

MARK = "redacted_"
PLACEHOLDER = re.compile(rf"{MARK}[0-9a-f]{{12}}")


def numbered(trace_id: str, number: int) -> str:
    """Nothing of the secret goes into it, so there is nothing to guess. No two traces share one."""
    return MARK + digest(trace_id, number)[:12]


def keyed(key: bytes, secret: str) -> str:
    return MARK + hmac.digest(key, secret.encode(errors="replace"), "sha256").hex()[:12]


def holds_placeholder(value: Json) -> bool:
    text = value if isinstance(value, str) else canonical(value).decode()
    return MARK in text and PLACEHOLDER.search(text) is not None


def blanked(text: str) -> str:
    """The text with all its placeholders alike."""
    return PLACEHOLDER.sub(MARK + "0" * 12, text)


def anonymous(value: Json) -> Json:
    """For a digest that must not tell two traces apart by their placeholders alone."""
    return blanked(canonical(value).decode()) if holds_placeholder(value) else value


def stood_for(redacted: str, text: str) -> dict[str, str] | None:
    """What each placeholder stands for, if the two texts are otherwise the same."""
    first, *following = PLACEHOLDER.split(redacted)
    if not text.startswith(first):
        return None
    found, start = {}, len(first)
    for number, (name, piece) in enumerate(zip(PLACEHOLDER.findall(redacted), following, strict=True), 1):
        end = text.rfind(piece, start + 1) if number == len(following) else text.find(piece, start + 1)
        if end < 0:
            return None
        found[name], start = text[start:end], end + len(piece)
    return found if start == len(text) else None


def is_redaction_of(redacted: Json, value: Json) -> bool:
    return (
        holds_placeholder(redacted)
        and stood_for(*(canonical(v).decode() for v in (redacted, value))) is not None
    )


def veiled(label: str) -> str:
    """Stands for a task or subject that may not be kept. People stay apart, and each can be forgotten."""
    return label if re.fullmatch("label-[0-9a-f]{20}", label) else f"label-{digest('label', label)}"
