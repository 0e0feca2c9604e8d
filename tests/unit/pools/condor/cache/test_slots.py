from types import SimpleNamespace

import pytest

from scheduler_core.model import Slot
from scheduler_core.model.needs import SLOT_STATES, Needs, named
from scheduler_core.pools.condor.cache import slots as slot_cache
from scheduler_core.pools.condor.cache.feed_reader import Deadline
from scheduler_core.pools.condor.cache.slots import SMALL_POOL, SlotCache
from tests.support.ads import NOW, slot
from tests.support.memory_collector import MemoryCollector

SIZE = SMALL_POOL + 1


@pytest.fixture
def large(monkeypatch):
    """It is polled every 5 s, and listed every 30."""
    monkeypatch.setattr(slot_cache, "_SLOTS_PER_SECOND_OF_REST", SIZE / 5)
    monkeypatch.setattr(slot_cache, "_RESTS_BETWEEN_LISTINGS", 6)
    slots = [slot(f"n{at:03}", f"Rack = {at}; LastHeardFrom = {NOW - at}") for at in range(SIZE)]
    pool = SimpleNamespace(collector=MemoryCollector(slots), now=0)
    cache = SlotCache(pool.collector, lambda: pool.now)

    def read(needs=SLOT_STATES, after=5, fresh=False):
        pool.now += after
        pool.collector.queries.clear()
        Deadline(None).wait_for(cache.poll(needs, fresh=fresh))
        assert not cache.reader.problem
        return cache.reader.parts["slots"]

    def change(at, **values):
        pool.collector.slots[at] = Slot.of(pool.collector.slots[at].ad.updated(values))

    pool.read, pool.change, pool.reader = read, change, cache.reader
    read()
    return pool


def sent(pool):
    return [ads for *_, ads in pool.collector.queries]


def test_a_refresh_asks_only_for_what_has_changed(large):
    before = large.read()
    assert large.read() is before
    assert sent(large) == [0]
    large.change(7, State="Owner", LastHeardFrom=NOW + 5)
    assert large.read()[7].state == "Owner"
    assert sent(large) == [1]


def test_a_second_update_within_the_newest_second_is_not_missed(large):
    large.change(7, State="Owner", LastHeardFrom=NOW)
    assert large.read()[7].state == "Owner"


def test_a_listing_finds_departures_and_updates_with_an_old_stamp(large):
    large.change(7, State="Owner", UpdatesTotal=2)
    large.collector.slots[3:4] = []
    large.collector.slots.insert(0, slot("a", f"LastHeardFrom = {NOW - 1}"))
    slots = large.read(after=30)
    expected = [(each.name, each.state) for each in large.collector.slots]
    assert [(each.name, each.state) for each in slots] == expected
    assert sent(large) == [SIZE, 8]


def test_a_fresh_reading_trusts_no_stamp(large):
    large.change(7, State="Owner")
    assert large.read(fresh=True)[7].state == "Owner"


def test_a_new_name_is_fetched_alone_and_at_once_and_then_kept_current(large):
    slots = large.read(Needs().reading(["rack + 1"]), after=0)
    assert [each.ad.integer("Rack") for each in slots] == list(range(SIZE))
    assert [names for _, names, _ in large.collector.queries if "Rack" in names] == [
        {"Name", "Rack"}
    ]
    large.change(7, Rack=-1, LastHeardFrom=NOW + 5)
    assert large.read()[7].ad.integer("Rack") == -1


def test_a_slot_that_was_opened_stays_whole(large):
    large.read(Needs().reading_whole(named(["slot1@n007"])), after=0)
    large.change(7, Rack=-1, LastHeardFrom=NOW + 5)
    assert large.read()[7] == large.collector.slots[7]


def test_slots_of_one_name_at_two_addresses_are_kept_apart(large):
    twin = slot("n000", f'MyAddress = "<127.0.0.2:0>"; Cpus = 3; LastHeardFrom = {NOW + 5}')
    large.collector.slots.insert(1, twin)
    slots = large.read(after=30)
    assert [each.ad.integer("Cpus") for each in slots if each.machine == "n000"] == [8, 3]


def test_a_startd_that_is_back_is_no_longer_stopped(large, monkeypatch):
    monkeypatch.setattr(slot_cache, "startd_controls", lambda _: ["a master"])
    monkeypatch.setattr(slot_cache, "stopped_startds", lambda *_: {"back": None})
    large.read(after=30)
    assert large.reader.parts["stopped_machines"] == ("back",)
    large.collector.slots.append(slot("back", f"LastHeardFrom = {NOW + 35}"))
    large.read()
    assert large.reader.parts["stopped_machines"] == ()
