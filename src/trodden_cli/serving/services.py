"""What each of the fleet's processes runs. It imports only its own libraries, which keeps it small."""

from collections.abc import Callable, Mapping

from trodden.events import Topic
from trodden_jobs.portable import NamedSandbox
from trodden_jobs.venue import HERE, Venue, replaying
from trodden_services.decider import Decider
from trodden_services.fleet.observability import Health
from trodden_services.fleet.settings import Settings
from trodden_services.promoter.decider import Promoter
from trodden_services.proposer.decider import Proposer
from trodden_services.shadow_evaluator.decider import ShadowEvaluator
from trodden_services.verifier.decider import Verifier

DECIDERS: Mapping[str, Callable[[], Decider]] = {
    kind.name: kind for kind in (Proposer, Verifier, ShadowEvaluator, Promoter)
}


async def serve(name: str, settings: Settings, health: Health) -> None:
    if name == "gateway":
        from trodden_services.gateway import kafka

        await kafka.serve(settings, health)
    elif name == "historian":
        from trodden_services.historian.service import serve_historian

        groups = {service: make().reads for service, make in DECIDERS.items()}
        groups[Verifier.name] += (Topic.REPLAYS,)
        await serve_historian(Promoter, groups, settings, health)
    else:
        from trodden_services.fleet.runner import KafkaRunner

        with replaying(*_replay_of(name, settings)) as pool:
            workers = {Topic.REPLAYS: pool} if pool else {}
            await KafkaRunner(settings.kafka, health, DECIDERS[name], workers).run()


def _replay_of(name: str, settings: Settings) -> tuple[NamedSandbox | None, Venue]:
    if name != Verifier.name:
        return None, HERE
    given = settings.verifier
    sandbox = NamedSandbox(given.sandbox) if given.sandbox else None
    return sandbox, Venue(given.ray, given.workers, given.case_seconds)
