"""Signs, in any format, that a recording lost part of its episode."""

import re

from trodden.trace import Call, Transcript

NO_CONTENT = (
    "it holds no words, arguments or results; turn on content capture where it is recorded "
    "(and turn off settings that hide inputs or outputs)"
)
NO_RESULTS = "the model went on, but none of its calls has a result; record the tools' results too"
CUT_RESULT = "a result breaks off in the middle of its JSON; raise the length limit where it is recorded"

_OPENS_AS_JSON = re.compile(r"""\s*(\[\s*)*\{\s*["'][^"'\n]*["']\s*:""")


def flaws_in(transcript: Transcript) -> tuple[str, ...]:
    calls, words = transcript.calls, (*transcript.said, *transcript.replies)
    content = any(each.text for each in words) or any(call.arguments or call.text for call in calls)
    if (transcript.turns or transcript.said) and not content and not transcript.opaque:
        return (NO_CONTENT,)
    if calls and calls[0].turn < transcript.turns - 1 and all(call.text is None for call in calls):
        return (NO_RESULTS,)
    return (CUT_RESULT,) if any(map(_is_cut, calls)) else ()


def _is_cut(call: Call) -> bool:
    """Data that is followed by a remark is whole, so more brackets must open than close."""
    text = call.text
    if not text or not _OPENS_AS_JSON.match(text):
        return False
    unclosed = text.count("{") + text.count("[") > text.count("}") + text.count("]")
    return unclosed and isinstance(call.result, str)
