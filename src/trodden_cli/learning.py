"""The main job: take traces through the embedded pipeline, into a store."""

import time
from collections.abc import Iterable, Iterator
from functools import cache, partial
from pathlib import Path

from msgspec.structs import replace

from trodden.api import Outcome
from trodden.catalogue import Catalogue
from trodden.events import Event, RevalidationRequested, Terms, TraceArrived
from trodden.policy import Policy
from trodden.redaction import redact_trace
from trodden.store import Store
from trodden.trace import Trace
from trodden_cli.forgetting import expire_debris
from trodden_cli.locking import WAITING, locked
from trodden_cli.options import Declared, Options, catalogue_from
from trodden_cli.orders import drain_orders
from trodden_cli.pipeline import Pipeline, Progress, arrivals, no_progress
from trodden_cli.reports import Report, report_on
from trodden_cli.snapshots import project
from trodden_jobs.sandbox import Sandbox
from trodden_jobs.venue import HERE, Venue, replaying
from trodden_services.historian.history import open_history


def learn(
    store: Path,
    traces: Iterable[Trace] = (),
    *,
    outcomes: Iterable[Outcome] = (),
    catalogue: Catalogue | None = None,
    sandbox: Sandbox | None = None,
    venue: Venue = HERE,
    policy: Policy | None = None,
    agent: str | None = None,
    declared: Declared | None = None,
    asked: Iterable[RevalidationRequested] = (),
    progress: Progress = no_progress,
    now: float | None = None,
) -> list[Report]:
    """Learn from the traces and the store's inbox, and report on each agent concerned.

    The catalogue, sandbox and policy are for `agent`, else for the agents of `traces`, else for all.
    A run is one transaction, so one that is killed leaves the store as it was.
    """
    if catalogue is None and sandbox:
        catalogue = catalogue_from(sandbox)
    options, declared = Options(catalogue, sandbox, policy), declared or Declared()
    opened = Store.create(store)
    with locked(opened, lambda: progress(WAITING, 0, None)):
        started = time.time() if now is None else now
        episodes = opened.episodes.waiting()
        with replaying(sandbox, venue) as replayer, open_history(opened.history_file) as history:
            pipeline = Pipeline(history, started, replayer, progress)
            redacted = partial(_redacted, pipeline, options, agent)
            pipeline.admit(redacted(arrivals(traces, started)))
            pipeline.admit(outcome.recorded(started) for outcome in outcomes)
            named = {agent} if agent else set(pipeline.arrived)
            pipeline.admit(redacted(opened.episodes.read(episodes)))
            named = named or {*pipeline.settings, *pipeline.new}
            orders = opened.orders.waiting()
            # A request must be later than the orders that it answers, and the lock may have taken time.
            requests = [replace(request, at=started) for request in asked]
            pipeline.learn(_terms(pipeline, named, options, declared), opened.orders.read(orders), requests)
            expire_debris(opened, history, started)
            authorities, entries = project(history, pipeline.promoter.standings())
        opened.write_snapshots(authorities, entries)
        opened.orders.remove(orders)
        opened.episodes.remove(episodes)
    drain_orders(opened)
    concerned = sorted(pipeline.settings.keys() & {*named, *pipeline.arrived, *pipeline.new})
    return [report_on(each, opened, pipeline, started, progress) for each in concerned]


def _redacted(
    pipeline: Pipeline, options: Options, agent: str | None, events: Iterable[Event]
) -> Iterator[Event]:
    """Under the terms that each agent is about to have."""

    @cache
    def fields(of: str) -> tuple[str, ...]:
        return (options if agent in (None, of) else Options()).secret_fields(pipeline.terms(of))

    for event in events:
        yield (
            replace(event, trace=redact_trace(event.trace, fields(event.agent)))
            if isinstance(event, TraceArrived)
            else event
        )


def _terms(pipeline: Pipeline, named: set[str], options: Options, declared: Declared) -> dict[str, Terms]:
    given = dict.fromkeys(pipeline.new, Options()) | dict.fromkeys(named, options)
    return {
        agent: each.terms(pipeline.terms(agent), declared.tools.get(agent, {}))
        for agent, each in given.items()
    }
