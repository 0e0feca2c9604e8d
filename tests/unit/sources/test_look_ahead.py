"""A recording that is missing or damaged never stops a forecast or a replay."""

from contextlib import closing
from math import inf

import pytest

from condor_tui.sources.look_ahead import LookAhead
from scheduler_core.forecast.simulation import in_this_thread
from scheduler_core.pools import Refused
from scheduler_core.recording.reader import Recording
from tests.support.busy_pool import busy_pool
from tests.support.finished_jobs import HOUR, NOW


def ask(look_ahead):
    forecast = look_ahead.forecast(in_this_thread)
    report = look_ahead.replay(NOW - 24 * HOUR, inf, {}, in_this_thread)
    assert forecast.of(forecast.idle[0]).start
    assert report.actual[0].jobs == 9
    return [*forecast.sources.warnings, *report.sources.warnings]


def test_a_missing_recording_is_neither_made_nor_mentioned(tmp_path):
    assert ask(LookAhead(busy_pool(), Recording(tmp_path / "none"))) == []
    assert list(tmp_path.iterdir()) == []


def test_a_file_that_is_no_recording_is_left_out_with_a_warning(tmp_path):
    (tmp_path / "recording.db").write_text("not a database\n" * 100)
    with closing(Recording(tmp_path)) as recording:
        warnings = ask(LookAhead(busy_pool(), recording))
    assert ["the recording was not used" in each for each in warnings] == [True, True]


class DamagedWithin(Recording):
    span = (1, NOW)

    def last_moment(self, until=inf):
        return True

    def history(self, *_, **__):
        raise Refused("cannot read the recording: bad blob")

    moments = history


def test_damage_that_shows_only_later_is_told_apart_from_the_pools_own_refusal(tmp_path):
    (tmp_path / "recording.db").write_text("x")
    assert "bad blob" in ask(LookAhead(busy_pool(), DamagedWithin(tmp_path)))[0]
    pool = busy_pool()
    pool.slots = ()
    with pytest.raises(Refused, match="needs the pool's slots"):
        LookAhead(pool, DamagedWithin(tmp_path)).replay(0, inf, {}, in_this_thread)
