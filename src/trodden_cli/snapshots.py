"""Projects the history into what can be read without it: each agent's authority, each version's status."""

from collections import defaultdict

from trodden.authority import Authority
from trodden.events import Configured, StateChanged, Terms, Topic
from trodden.standing import Standing
from trodden.status import Change, Entry
from trodden_services.historian.history import History


def latest_settings(history: History) -> dict[str, Configured]:
    return {event.agent: event for event in history.read([Topic.SETTINGS]) if isinstance(event, Configured)}


def project(history: History, standings: list[Standing]) -> tuple[dict[str, Authority], list[Entry]]:
    latest: dict[str, StateChanged] = {}
    changes: defaultdict[str, list[Change]] = defaultdict(list)
    for event in history.read([Topic.LIFECYCLE]):
        if isinstance(event, StateChanged):
            if event.version not in latest or latest[event.version].state != event.state:
                changes[event.version].append(Change(event.at, event.state, event.reason))
            latest[event.version] = event
    active = [change for _, change in sorted(latest.items()) if change.state == "active"]
    terms = {agent: configured.terms for agent, configured in sorted(latest_settings(history).items())}
    authorities = {
        agent: _authority(terms[agent], [c for c in active if c.agent == agent]) for agent in terms
    }
    entries = [Entry(each, terms[each.agent].policy, tuple(changes[each.id])) for each in standings]
    return authorities, entries


def _authority(terms: Terms, active: list[StateChanged]) -> Authority:
    return Authority(tuple(active), tuple(sorted(terms.catalogue.reads)), terms.policy)
