"""Spans, in any order, assembled into episodes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime

from msgspec import Struct
from msgspec.structs import replace

from trodden.errors import TroddenError
from trodden.readers.flaws import flaws_in
from trodden.readers.otlp.conventions import MODEL, SUBJECT, convention_of, is_step, run_of, step_or_flaw
from trodden.readers.otlp.evaluations import outcomes_of
from trodden.readers.otlp.spans import EVALUATION, Span
from trodden.readers.otlp.steps import Step, ToolRun
from trodden.readers.otlp.threads import FORKED, Thread, threads_of
from trodden.readers.otlp.transcripts import transcript_from
from trodden.readers.otlp.tree import Place, Tree
from trodden.trace import DEFAULT_AGENT, Trace, Transcript
from trodden.values import Json, digest

ID_ATTRIBUTES = (
    "gen_ai.conversation.id",
    "session.id",
    "traceloop.association.properties.session_id",
    "traceloop.association.properties.thread_id",
)
MOST_SPANS = 5000
"""Of models and tools, in one conversation."""

_TOO_LONG = f"over {MOST_SPANS} model and tool spans share this id: choose an id that names one conversation"
_ONLY_TOOLS = "only tools were traced: instrument the model's client too, and export its spans"


class Episode(Struct):
    trace: Trace
    spans: list[Span]
    """The model's."""
    tools: list[Json] = []
    """The definitions that the model was offered."""


def conversation_of(span: Span, id_attributes: Sequence[str] = ID_ATTRIBUTES) -> str | None:
    """What this span says. Often only one span of an OTel trace says it, and that holds for those below."""
    return span.first(id_attributes)


def episodes(spans: Iterable[Span], id_attributes: Sequence[str] = ID_ATTRIBUTES) -> list[Trace]:
    """Each is named for its conversation, or else for its OTel trace. Log records may be among the spans."""
    return [episode.trace for episode in assemble(spans, id_attributes)[0]]


def outcomes(
    records: Iterable[Span], id_attributes: Sequence[str] = ID_ATTRIBUTES, spans: Iterable[Span] = ()
) -> list[tuple[str, bool]]:
    """Episode ids and successes. A record that names only an OTel trace needs that trace's `spans`."""
    return list(assemble([*spans, *records], id_attributes)[1].items())


def assemble(spans: Iterable[Span], id_attributes: Sequence[str]) -> tuple[list[Episode], dict[str, bool]]:
    """The episodes, and the outcomes by id, among them those of episodes that are not here."""
    spans = list(spans)
    tree = Tree(spans, id_attributes)
    conversations = defaultdict(list)
    for span in tree.spans:
        if convention_of(span).is_tool(span) or (is_step(span) and not _repeats_its_parent(span, tree)):
            conversations[tree.conversation(span)].append(span)
    found = [episode for name, own in conversations.items() for episode in _episodes_in(name, own, tree)]
    records = [span for span in spans if span.name == EVALUATION]
    judged = outcomes_of(records, {episode.trace.id: episode.spans for episode in found}, tree)
    for episode in found:
        episode.trace = replace(episode.trace, success=judged.get(episode.trace.id))
    return found, judged


def _repeats_its_parent(span: Span, tree: Tree) -> bool:
    """A framework and the client below it may both record the one request."""
    others = (above for above in tree.line(span)[1:] if above is not span and is_step(above))
    return any(tree.caller(above) == tree.caller(span) for above in others)


def _episodes_in(name: str, spans: list[Span], tree: Tree) -> Iterator[Episode]:
    if len(spans) > MOST_SPANS:
        yield Episode(_trace(name, spans[0], tree, Transcript(), [_TOO_LONG]), spans)
        return
    steps: list[Step] = []
    flaws: set[str] = set()
    runs: defaultdict[Place | None, list[ToolRun]] = defaultdict(list)
    for span in spans:
        if not is_step(span):
            runs[tree.caller(span)].append(run_of(span))
        elif span.failed:
            continue
        elif isinstance(step := step_or_flaw(span), str):
            flaws.add(step)
        elif step.answer:
            steps.append(step)
    threads = threads_of(steps, tree)
    # Beside an agent, a model with no tools is a guardrail or the like.
    threads = [thread for thread in threads if thread.has_tools] or threads
    if not threads and (flaws or runs):
        yield Episode(_trace(name, spans[0], tree, Transcript(), flaws or [_ONLY_TOOLS]), spans)
    told: set[str] = set()
    for thread in sorted(threads, key=lambda thread: thread.caller is not None):
        own = {*flaws, FORKED} if thread.forked else {*flaws}
        try:
            transcript = transcript_from(thread, runs[thread.caller], tree)
        except TroddenError as error:
            transcript, own = Transcript(), {*own, str(error)}
        first = thread.steps[0].span
        own_name = f"{name}/{first.span_id}" if told else name
        if (telling := digest(thread.agent, transcript)) not in told:
            told.add(telling)
            trace = _trace(own_name, first, tree, transcript, own or flaws_in(transcript))
            yield Episode(trace, [step.span for step in thread.steps], _offered(thread, tree))


def _offered(thread: Thread, tree: Tree) -> list[Json]:
    own = (step.tools for step in reversed(thread.steps) if tree.agent(step.span) == thread.agent)
    return next(filter(None, own), [])


def _trace(name: str, first: Span, tree: Tree, transcript: Transcript, flaws: Iterable[str]) -> Trace:
    service = first.first(["service.name"]) or DEFAULT_AGENT
    return Trace(
        name,
        transcript,
        agent=tree.agent(first) or (DEFAULT_AGENT if service.startswith("unknown_service") else service),
        subject=tree.label(first, SUBJECT),
        timestamp=datetime.fromtimestamp(first.start / 1e9, UTC).isoformat() if first.start else None,
        model=first.first(MODEL),
        flaws=tuple(sorted(flaws)),
    )
