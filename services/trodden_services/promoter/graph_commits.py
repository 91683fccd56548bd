"""Commits an edit to a graph unless it makes things worse, and an operator's graph as it is given."""

from functools import partial

from trodden.events import GraphCommitted, GraphDecided, GraphOrdered, GraphRejected, GraphScored
from trodden.values import digest
from trodden_services.graph_versions import GraphVersions


def decision_on(event: GraphScored | GraphOrdered, versions: GraphVersions) -> GraphDecided | None:
    """None if it has been decided already."""
    if isinstance(event, GraphScored):
        return _on_edit(event, versions) if event.proposal in versions.waiting else None
    return None if event.id in versions.answered else _on_order(event, versions)


def _on_edit(event: GraphScored, versions: GraphVersions) -> GraphDecided:
    proposal, score = versions.waiting[event.proposal], event.score
    name = digest("graph decided", proposal.id)
    reject = partial(GraphRejected, id=name, agent=event.agent, at=event.at, answers=proposal.id, score=score)
    if proposal.base != versions.latest:
        return reject(reason=f"{proposal.reason}: version {versions.latest} overtook it")
    if score.after < score.before:
        return reject(reason=f"{proposal.reason}: worse on held-out tasks", edit=proposal.edit)
    if not score.steps and versions.graph().nodes:
        return reject(reason=f"{proposal.reason}: no held-out step to judge it by", edit=proposal.edit)
    return GraphCommitted(
        id=name,
        agent=event.agent,
        at=event.at,
        answers=proposal.id,
        reason=proposal.reason,
        edit=proposal.edit,
        score=score,
        version=versions.latest + 1,
        origin=proposal.origin,
        graph=proposal.graph,
        trial=proposal.trial,
    )


def _on_order(order: GraphOrdered, versions: GraphVersions) -> GraphDecided:
    name = digest("graph decided", order.id)
    if order.graph is None and not versions.knows(order.restores):
        reason = f"there is no version {order.restores} to restore"
        return GraphRejected(id=name, agent=order.agent, at=order.at, answers=order.id, reason=reason)
    return GraphCommitted(
        id=name,
        agent=order.agent,
        at=order.at,
        answers=order.id,
        reason=order.reason,
        version=versions.latest + 1,
        origin="import" if order.graph else "rollback",
        graph=order.graph or versions.graph(order.restores),
        trial=None if order.graph else versions.trial(order.restores),
        by=order.by,
    )
