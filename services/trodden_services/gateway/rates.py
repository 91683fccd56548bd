"""How often one caller may ask."""

from http import HTTPStatus
from time import monotonic

from aiohttp import web

from trodden_services.gateway.replies import RefusalError


class RateLimit:
    """Each route is counted apart, so that a flood of episodes holds up no lease and no quarantine."""

    def __init__(self, per_second: int) -> None:
        self._per_second, self._second = per_second, 0
        self._counts: dict[tuple[str, object], int] = {}

    def admit(self, sender: str, request: web.Request) -> None:
        if (second := int(monotonic())) != self._second:
            self._second, self._counts = second, {}
        key = sender, request.match_info.route.resource
        self._counts[key] = self._counts.get(key, 0) + 1
        if self._counts[key] > self._per_second:
            raise RefusalError(
                HTTPStatus.TOO_MANY_REQUESTS,
                f"a caller may ask this {self._per_second:,} times a second; "
                "try again, or raise requests_per_second under [gateway]",
            )
