import asyncio
import os
import uuid
from collections.abc import Iterator

import pytest

from broker import Broker
from trodden.collection import collect_garbage_seldom
from trodden_services.fleet.settings import KafkaSettings
from trodden_services.fleet.topics import create_topics

collect_garbage_seldom()


@pytest.fixture(scope="session")
def broker_address(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    if named := os.environ.get("TRODDEN_TEST_KAFKA"):
        yield named
        return
    with Broker(tmp_path_factory.mktemp("kafka")) as broker:
        yield broker.address


@pytest.fixture
def kafka(broker_address: str) -> KafkaSettings:
    """A fleet of the test's own, with its topics made. A test that uses it is marked `kafka`."""
    settings = KafkaSettings(
        servers=(broker_address,), prefix=f"test-{uuid.uuid4().hex[:12]}", partitions=2, session_seconds=3
    )
    asyncio.run(create_topics(settings))
    return settings
