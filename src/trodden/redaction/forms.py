"""Secrets that can be told in plain text, by their own form or by the name before them."""

import re
from collections.abc import Iterator

from trodden.redaction.names import Kind, kind_of
from trodden.redaction.placeholders import PLACEHOLDER

SCHEME = re.compile(r"(?i:bearer|basic|token|bot|apikey) +(?=\S+$)")

_KEY = r"(?<![A-Za-z0-9])({})"
_FORMS = {
    hints: re.compile(pattern)
    for hints, pattern in {
        ("bearer ",): r"(?i:\bbearer) +((?=[\w.~+/-]{0,200}\d|[\w.~+/-]{20})[\w.~+/-]{5,}[\w~+/-]=*)",
        ("basic ",): r"\bBasic +((?=[A-Za-z0-9+/]{1,200}[A-Z])(?=.{0,200}?[a-z])(?:[A-Za-z0-9+/]{4}){2,}"
        r"(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=|(?<=[A-Za-z0-9+/]{16})(?![\w+/])))",
        ("eyj",): r"(?<![\w-])(eyJ[\w-]{8,}\.[\w-]{2,}(?:\.[\w-]*){1,3}(?<!\.))",
        (
            "private key",
        ): r"(?s)(-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,9}-----.*?(?:-----END [A-Z ]+-----|\Z))",
        ("://",): r"://[^\s/:@\"]{0,200}:([^\s/\"]{1,500})@|://([\w-]{20,500})@"
        r"|[?&](?i:key|sig|signature|x-amz-signature|x-goog-signature|code)=([\w%.~+/=-]{16,})"
        r"|hooks\.slack\.com/services/([\w/]{20,})",
        ("sk-",): _KEY.format(r"sk-(?=[\w-]{0,40}[A-Za-z0-9]{16})[\w-]{20,}"),
        ("k_live_", "k_test_", "whsec_"): _KEY.format(r"(?:[sr]k_live|[sr]k_test|whsec)_\w{16,}"),
        ("ghp_", "gho_", "ghs_", "ghu_", "ghr_", "hf_", "npm_"): _KEY.format(
            r"(?:gh[posur]|hf|npm)_[A-Za-z0-9]{30,}"
        ),
        ("github_pat_", "glpat-"): _KEY.format(r"(?:github_pat_|glpat-)[\w-]{20,}"),
        ("xox",): _KEY.format(r"xox[a-z]-[\w-]{10,}"),
        ("akia", "asia"): _KEY.format(r"A[KS]IA[A-Z0-9]{16}\b"),
        ("aiza", "ya29."): _KEY.format(r"AIza[\w-]{35}|ya29\.[\w-]{20,}"),
        ("curl ",): r" (?:-u|--user) ['\"]?[^\s:]{1,200}:([^\s'\"]+)",
    }.items()
}
_LETTERS = bytes(byte | 32 if bytes([byte]).isalpha() else 32 for byte in range(256))
_CLUE = re.compile(
    rb"pass(?:w|ph|c)|pwd|secret|token|jwt|cookie|credential|sess(?:ion)?id|bearer|authorization|redacted"
    rb"|(?:pass|otp|cvv|cvc|keys?|auth|pin)(?:code|value|header)?$|(?:mfa|recovery|backup)(?:codes?)?$"
    rb"|^(?:eyj|xox|a[ks]ia|aiza)|^(?:[sr]k|whsec|gh[posur]|hf|npm|github|glpat|ya|curl)$"
)
"""Every secret name, and nearly every form, has a run of letters like one of these."""
_LABEL = re.compile(
    r"(?<![\w-])(?:--(?P<flag>[\w-]{2,60}) +|<(?P<tag>[\w-]{2,60})>"
    r"|(?P<name>(?i:(?:api|access|secret|private) )?[\w-]{2,60})"
    r"(?:[\\\"'*`]{0,4}[ \t]{0,16}[:=]\*{0,2}[ \t]*"
    r"|(?P<verb> (?:(?:for|of|on) (?:\w{1,20} ){1,3}?is|is:?|was|to be|to) | )))"
)
_VALUE = re.compile(
    r"\\?(?P<quote>[\"'`])(?P<quoted>(?:\\.|[^\n\\])*?)\\?(?P=quote)"
    r"|[\\\"'`]*(?P<bare>(?:(?i:bearer|basic|token) +)?[^\s\"'`<]+)"
)
_LINE = re.compile(r"[^\n\"'\\]{0,8192}")
_NEXT_PARAMETER = re.compile(r"[&;,][\w -]+=.*")
_COOKIE = re.compile(
    r"(?:^|[;,] ?)(?!(?i:path|domain|expires|max-age|samesite)=)[^\s=;,]+=\"?([^\s;,\"]{6,})"
)
_UNWORDLIKE = re.compile(r"\d|[a-z][A-Z].*[A-Z]|\w[!@#$%^&*+=]+\w")
_STAND_IN = re.compile(
    r"(?i)[\W_x]*|<[^>]*>|\$?\{.*\}|\$[A-Z_]+|\W*redacted\W*|your[_-].*|null|none|nil|true|false|n/a|string|str"
)
_REMARK = re.compile(
    r"(?i)(?:in)?(?:valid|correct)|required|missing|expired|wrong|unknown|not?|yes|ok|must|should|too|the|an?|your"
    r"|please|is|was|has|cannot|can|at|it|this|field|value|reset|changed|updated|denied|failed|approved|pending"
    r"|(?:en|dis)abled|(?:un)?verified|(?:un)?set|(?:in)?active|present|/(?:home|app|usr|var|srv|opt|Users)\b.*"
)
_SHORTEST_TOKEN = 6
_LONGEST_WORD, _MOST_WORDS = 30, 2**15
_plain_words: set[bytes] = set()
"""Words already seen to be no clue. It only saves time."""


def may_hold_secret(text: str, hints: tuple[str, ...]) -> bool:
    """False for most text, at a small part of the cost of searching it."""
    if "://" in text or "Basic " in text or (hints and any(map(text.lower().__contains__, hints))):
        return True
    new = set(text.encode(errors="replace").translate(_LETTERS).split()) - _plain_words
    if any(map(_CLUE.search, new)):
        return True
    if new and len(_plain_words) < _MOST_WORDS:
        _plain_words.update([word for word in new if len(word) <= _LONGEST_WORD][:_MOST_WORDS])
    return False


def secrets_under(kind: Kind, value: str) -> Iterator[str]:
    """The secret part of a field's value. A scheme such as `Bearer` stays, so that the token alone flows."""
    if kind == "cookie" and "=" in value.rstrip("="):
        yield from _COOKIE.findall(value)
        return
    if kind in ("header", "token", "named") and (scheme := SCHEME.match(value)):
        value = value[scheme.end() :]
    if kind not in ("password", "named") and (len(value) < _SHORTEST_TOKEN or _is_prose(value)):
        return
    if not (_STAND_IN.fullmatch(value) or _REMARK.fullmatch(value) or PLACEHOLDER.fullmatch(value)):
        yield value


def _is_prose(value: str) -> bool:
    return " " in value and value.replace(" ", "").rstrip(".").isalpha()


def secrets_in(text: str, fields: frozenset[str]) -> Iterator[str]:
    lowered = text.lower()
    for marks, form in _FORMS.items():
        if any(map(lowered.__contains__, marks)):
            found = (match[match.lastindex or 0] for match in form.finditer(text))
            yield from (secret for secret in found if not _STAND_IN.fullmatch(secret))
    yield from _labelled(text, fields)


def _labelled(text: str, fields: frozenset[str]) -> Iterator[str]:
    taken = 0
    for label in _LABEL.finditer(text):
        kind = kind_of(label["name"] or label["flag"] or label["tag"], fields)
        if (
            not kind
            or label.start() < taken
            or not (match := _VALUE.match(text, label.end(), label.end() + 8192))
        ):
            continue
        value = match["quoted"] or ""
        if label["tag"] or (match["bare"] and kind in ("cookie", "named") and not label["verb"]):
            rest = _LINE.match(text, label.end())
            value = rest[0].partition("</")[0].strip() if rest else ""
            if kind == "named":
                value = _NEXT_PARAMETER.sub("", value).rstrip(".")
        elif match["bare"]:
            value = _NEXT_PARAMETER.sub("", match["bare"]).rstrip(".,;:)]}?\\")
        if _is_credible(kind, value, label["verb"], quoted=not match["bare"]):
            taken = label.end() + len(value)
            yield from secrets_under(kind, value)


def _is_credible(kind: Kind, value: str, verb: str | None, quoted: bool) -> bool:
    """Prose speaks of passwords and tokens far more often than it gives one."""
    if not verb and (quoted or kind in ("password", "named") or SCHEME.match(value)):
        return True
    if kind in ("password", "named"):
        return len(value) >= 4 and (quoted or _UNWORDLIKE.search(value) is not None)
    if verb and kind != "token":
        return False
    return len(value) >= (12 if verb == " " else 8) and (len(value) >= 24 or bool(_UNWORDLIKE.search(value)))
