import time
from itertools import combinations

import pytest

from condor_tui.common.styled_text import plain
from condor_tui.tui.data.examination import Examination
from condor_tui.tui.data.pool_state import PoolState
from condor_tui.tui.panes.doctor.rows import finding_rows
from condor_tui.tui.panes.overview.boxes import Overview
from condor_tui.tui.panes.overview.charts import ChartWindow, area_chart
from condor_tui.tui.panes.overview.largest_users import largest_users
from scheduler_core import operations
from scheduler_core.classad import ClassAd
from scheduler_core.diagnosis.findings import Finding, Severity
from scheduler_core.diagnosis.health.daemons import DAEMON_DOWN
from scheduler_core.model import Feed, Slot
from scheduler_core.pools import DumpPool
from scheduler_core.recording.moment import Moment
from tests.support.memory_pool import MemoryPool, job
from tests.support.paths import DATA

WELL = Examination((), "")


def slot(name, **attributes):
    return Slot.of(ClassAd({"Name": name, "Cpus": 1, "Memory": 1024, **attributes}))


def overview_of(pool, examination=WELL):
    state = PoolState.of(pool, pool.snapshot())
    now, window = state.snapshot.now, None
    if pool.info.is_live:
        window = ChartWindow.of([Moment(now, state.figures, False, False)], now, None, now)
    return Overview(state, examination, largest_users(state.snapshot), window, 0, time.time())


def text_of(pool, examination=WELL):
    boxes = overview_of(pool, examination).boxes(80, 21)
    return "\n".join(plain(line) for box in boxes for line in box.lines)


@pytest.mark.parametrize("size", [(80, 18), (80, 21), (120, 33), (160, 21), (200, 57)])
@pytest.mark.parametrize("is_live", [True, False])
def test_all_parts_fit_and_none_covers_another(size, is_live):
    dump = DumpPool(DATA / "snapshots/mixed")
    rows = finding_rows(operations.doctor(dump).findings, dump.snapshot()) * 30
    crowded = MemoryPool([job(n, Owner=f"user{n}") for n in range(99)], dump.snapshot().slots)
    boxes = overview_of(crowded if is_live else dump, Examination(rows, "")).boxes(*size)
    cells = [
        {(b.x + x, b.y + y) for x in range(b.width) for y in range(len(b.lines))} for b in boxes
    ]
    assert all(one.isdisjoint(other) for one, other in combinations(cells, 2))
    assert all(x < size[0] and y < size[1] for each in cells for x, y in each)
    links = [box.link for box in boxes if box.link]
    assert {each.pane for each in links} == {"Doctor", "Slots", "Queue", "Holds"}
    assert any(each.filter_text.startswith("Owner") for each in links)


def test_the_pool_is_called_well_only_when_all_of_it_was_examined():
    pool = MemoryPool([job(1)], [slot("a")])
    assert "The pool is well" in text_of(pool)
    assert "Its health is not known" in text_of(pool, Examination())
    pool.feeds = (Feed(name="ap", read_at=time.time(), schedd="", problem="it is down"),)
    assert "Its health is not known" in text_of(pool)
    assert "Idle 1 job stale" in text_of(pool)


def test_an_old_verdict_says_how_old_it_is():
    pool = MemoryPool([job(1)], [slot("a")])
    assert "That was" not in text_of(pool, Examination((), "", -59))
    assert "well. That was 3 min ago." in text_of(pool, Examination((), "", -200))


def test_a_note_needs_no_attention():
    pool = MemoryPool([job(1)], [slot("a")])
    note = Finding(DAEMON_DOWN, "It is switched off.", severity=Severity.INFO)
    text = text_of(pool, Examination(finding_rows([note], pool.snapshot()), ""))
    assert "The pool is well" in text and "\nNothing.\n" in text and "switched" not in text


def test_what_was_never_read_is_not_shown_as_zero():
    pool = MemoryPool([], [slot("a")])
    pool.feeds = (Feed(name="ap", read_at=None, schedd=""), Feed(name="cm", read_at=time.time()))
    text = text_of(pool)
    assert "Idle not read" in text and "Cores 0% of 1" in text and "Nobody" not in text


def test_a_pool_with_cores_left_is_full_when_its_memory_is():
    slots = [slot("a", State="Claimed", Memory=99_000), slot("b")]
    assert "The pool is full: 99% of the memory" in text_of(MemoryPool([], slots))


def test_a_user_who_floods_the_queue_ranks_with_those_who_have_the_cores():
    slots = [
        slot("slot1@n", PartitionableSlot=True, TotalSlotCpus=11, RemoteUser="nobody@x"),
        slot("slot1_1@n", DynamicSlot=True, State="Claimed", Cpus=8, RemoteUser="far@other"),
        slot("slot1_2@n", DynamicSlot=True, State="Claimed", Cpus=2, RemoteUser="alice@x"),
    ]
    jobs = [job(1, JobStatus=2), job(2, JobStatus=5), *(job(3, n, Owner="bob") for n in range(20))]
    assert largest_users(MemoryPool(jobs, slots).snapshot()) == [
        ("bob", 0, 0, 20, 0),
        ("far", 8, 0, 0, 0),
        ("alice", 2, 1, 0, 1),
    ]


def test_a_chart_tells_a_gap_from_a_zero_and_from_a_little():
    lines = area_chart([None, 0, 0.01, 50, 75, 100], 100, 2, "good")
    assert list(map(plain, lines)) == [" ···▄█", " ·▁███"]


@pytest.mark.parametrize("hours_ago", [0, 1, 24, 25, 100])
def test_the_charts_reach_the_moment_that_is_shown(hours_ago):
    now = 1_800_000_000
    moments = [Moment(now - 3600 * back, None, False, False) for back in range(100, -1, -1)]
    window = ChartWindow.of(moments, now, shown := now - 3600 * hours_ago, now)
    assert window.start < shown <= window.end == window.start + 24 * 3600
    assert plain(window.axis(60)).index("▲") == window.marked(60)
