"""What each of the fleet's processes runs. It imports only its own libraries, which keeps it small."""

from collections.abc import Callable, Mapping

from trodden.events import Topic
from trodden_jobs.replay import Replayer
from trodden_jobs.sandbox import load_sandbox
from trodden_services.decider import Decider
from trodden_services.embedded import Worker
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
        await serve_historian(Promoter(), groups, settings, health)
    else:
        from trodden_services.fleet.runner import KafkaRunner

        await KafkaRunner(settings.kafka, health, DECIDERS[name], _workers(name, settings)).run()


def _workers(name: str, settings: Settings) -> dict[Topic, Worker]:
    if name == Verifier.name and settings.verifier.sandbox:
        return {Topic.REPLAYS: Replayer(load_sandbox(settings.verifier.sandbox))}
    return {}
