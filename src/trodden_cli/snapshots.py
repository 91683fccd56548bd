"""Projects the history into what can be read without it: each agent's authority, each version's status."""

from collections import defaultdict

from trodden.authority import Authority
from trodden.events import Configured, Topic
from trodden.standing import Standing
from trodden.status import Entry
from trodden_services.graph_versions import GraphVersions
from trodden_services.historian.history import History
from trodden_services.historian.register import Register


def latest_settings(history: History) -> dict[str, Configured]:
    return {event.agent: event for event in history.read([Topic.SETTINGS]) if isinstance(event, Configured)}


def graph_versions(history: History) -> defaultdict[str, GraphVersions]:
    versions: defaultdict[str, GraphVersions] = defaultdict(GraphVersions)
    for event in history.read([Topic.GRAPHS]):
        versions[event.agent].evolve(event)
    return versions


def project(history: History, standings: list[Standing]) -> tuple[dict[str, Authority], list[Entry]]:
    register = Register()
    for event in history.read(Register.topics):
        register.evolve(event)
    active = register.active()
    terms = {agent: configured.terms for agent, configured in sorted(latest_settings(history).items())}
    authorities = {
        agent: Authority.under(terms[agent], [c for c in active if c.agent == agent]) for agent in terms
    }
    for agent, versions in graph_versions(history).items():
        authorities[agent] = authorities.get(agent, Authority()).advised_by(versions.graph())
    return authorities, register.entries(standings)
