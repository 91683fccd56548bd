"""The historian as a service of the fleet: the one writer of DuckDB."""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from trodden.api import is_loopback
from trodden.errors import TroddenError
from trodden_services.fleet.lag import Groups, lag_meter
from trodden_services.fleet.observability import Health
from trodden_services.fleet.publisher import Publisher
from trodden_services.fleet.settings import Settings
from trodden_services.historian.archive import open_archive
from trodden_services.historian.historian import NAME, Assessor, Historian
from trodden_services.historian.web import serving

log = logging.getLogger(__name__)


async def serve_historian(
    assessor: Callable[[], Assessor], groups: Groups, settings: Settings, health: Health
) -> None:
    own, kafka = settings.historian, settings.kafka
    if not is_loopback(own.host) and not (own.token and own.token.reveal()):
        raise TroddenError(f"the historian listens on {own.host} only with a token; set it under [historian]")
    with (
        open_archive(own.file) as archive,
        ThreadPoolExecutor(1) as thread,
    ):
        async with Publisher(kafka, NAME) as publisher, lag_meter(kafka, groups) as meter:
            historian = Historian(kafka, archive, assessor, thread, publisher, meter, health)
            async with serving(own, historian, archive) as port:
                log.info("listening", extra={"host": own.host, "port": port})
                await historian.run()
