"""What the fleet's historian keeps through a crash, and when it lets time pass."""

import pytest

from test_historian import arrival, outcome, record, settings
from trodden.errors import TroddenError
from trodden.events import ANY_AGENT, CaseFiled, Configured, Terms, Topic
from trodden_services.fleet.records import Partition
from trodden_services.historian.archive import open_archive
from trodden_services.historian.history import History
from trodden_services.historian.ticks import BUSY_SECONDS, IDLE_SECONDS, QUIET_SECONDS, TickSchedule

PLACE = Partition(Topic.ARRIVALS, 0)
FILED = CaseFiled(id="filed", agent="default", at=1.0, case=record().case, shape="")


@pytest.fixture
def file(tmp_path):
    return tmp_path / "history.duckdb"


def test_a_join_that_was_not_published_is_offered_again_unchanged_until_it_is(file):
    with open_archive(file) as archive:
        archive.write([record("earlier")], {}, 1.0)
        joined = archive.write([arrival(), outcome(True)], {PLACE: 2}, 1.0).to_publish
    assert [len(events) for events in joined] == [2, 2]
    with open_archive(file) as archive:
        assert (archive.unpublished(1.0), archive.offsets) == (joined, {PLACE: 2})
        archive.published()
    with open_archive(file) as archive:
        assert not any(archive.unpublished(1.0))


def test_events_and_offsets_are_kept_together_or_not_at_all(file, monkeypatch):
    monkeypatch.setattr(History, "note", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError), open_archive(file) as archive:
        archive.write([settings(1), arrival()], {PLACE: 1}, 1.0)
    with open_archive(file) as archive:
        assert (list(archive.history.read(list(Topic))), archive.offsets) == ([], {})


def test_a_new_file_that_got_the_traces_but_no_sightings_records_no_trace_twice(file):
    arrivals = [arrival(), outcome(True)]
    with open_archive(file) as archive:
        traces, _ = archive.write(arrivals, {}, 1.0).to_publish
    file.unlink()
    with open_archive(file) as archive:
        archive.write(traces, {}, 1.0)
        assert archive.write(arrivals, {}, 1.0).to_publish.traces == []


def test_a_second_historian_is_refused(file):
    with open_archive(file), pytest.raises(TroddenError, match="another historian"), open_archive(file):
        pass


def ticks_of(news_at, until):
    schedule, ticks = TickSchedule([], 0), []
    for second in range(until):
        if second in news_at:
            schedule.see(FILED, second)
        for agent in schedule.due(second):
            schedule.ticked(agent, second)
            ticks.append(second)
    return ticks


def test_a_tick_follows_news_once_it_stops_and_comes_now_and_then_without():
    first = 2 + QUIET_SECONDS
    assert ticks_of({0, 1, 2}, 4000) == [first, first + IDLE_SECONDS]


def test_steady_news_gets_ticks_at_a_bounded_rate():
    assert ticks_of(range(70), 70) == [BUSY_SECONDS, 2 * BUSY_SECONDS + 1]


def test_terms_for_any_agent_are_news_for_every_agent():
    schedule = TickSchedule(["a", "b"], 0)
    for agent in schedule.due(QUIET_SECONDS):
        schedule.ticked(agent, 5)
    assert schedule.waiting() == 0
    schedule.see(Configured(id="any", agent=ANY_AGENT, at=1.0, terms=Terms()), 10)
    assert schedule.due(10 + QUIET_SECONDS) == ["a", "b"]
