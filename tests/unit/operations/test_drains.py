import pytest

from scheduler_core.model import Drain, Feed, Outcome, Result
from scheduler_core.operations import rolling_drain
from scheduler_core.operations.drain_plan import plan_drain
from scheduler_core.operations.rolling_drain import RollingDrain
from tests.support.ads import NOW, job, slot
from tests.support.cli import MIXED
from tests.support.memory_pool import MemoryPool

BUSY = 'State = "Claimed"; Activity = "Busy"'
DRAINING = f"{BUSY}; Draining = true"
EMPTY = 'State = "Drained"; Activity = "Idle"; Draining = true; PartitionableSlot = false'


@pytest.fixture(autouse=True)
def _no_rest(monkeypatch):
    monkeypatch.setattr(rolling_drain, "_SECONDS_BETWEEN_LOOKS", 0)


def pool_of(**states):
    return MemoryPool(slots=[slot(name, state) for name, state in states.items()])


def set_state(pool, name, state):
    others = [each for each in pool.slots if each.startd != name]
    pool.slots = (*others, *([slot(name, state)] if state else []))


def roll(pool, names, at_most, *steps):
    """Each wait runs the next step. Gives who was waited for each time, and the outcomes."""
    rolling, waits, left = RollingDrain(pool, Drain(), list(names), at_most), [], list(steps)

    def on_status(_):
        waits.append("".join(sorted(s.startd for s in pool.slots if s.is_draining and s.is_busy)))
        left.pop(0)() if left else rolling.stop()

    rolling.on_status = on_status
    return waits, {each.subject: each.outcome for each in rolling.run()}


def test_the_next_begins_when_one_has_emptied_or_was_cancelled():
    pool = pool_of(a=BUSY, b=BUSY, c=BUSY, d=BUSY)
    steps = (list, lambda: set_state(pool, "b", EMPTY), lambda: set_state(pool, "a", BUSY))
    assert roll(pool, "abcd", 2, *steps) == (["ab", "ab", "ac"], dict.fromkeys("abcd", "done"))


def test_one_that_is_draining_already_counts_wherever_it_is_named():
    pool = pool_of(a=BUSY, b=EMPTY, c=DRAINING, other=DRAINING)
    waits, outcomes = roll(pool, "abcx", 1)
    assert (waits, outcomes["a"], outcomes["x"]) == (["cother"], "wrong-state", "not-found")
    set_state(pool, "c", EMPTY)
    assert roll(pool, "abc", 1)[1]["a"] == "done"


def test_an_eviction_of_machines_that_are_draining_keeps_to_the_limit():
    pool = pool_of(a=DRAINING, b=DRAINING)
    rolling = RollingDrain(pool, Drain(evict=True), ["a", "b"], 1)
    rolling.on_status = lambda _: rolling.stop()
    rolling.run()
    assert [names for _, names in pool.acts] == [["a"]]


def test_none_begins_while_a_machine_or_the_collector_is_missing():
    pool = pool_of(a=BUSY, b=BUSY)

    def lose_the_collector():
        set_state(pool, "a", EMPTY)
        pool.feeds = (Feed(name="collector", read_at=1, problem="it is down"),)

    _, outcomes = roll(pool, "ab", 1, lambda: set_state(pool, "a", None), lose_the_collector)
    assert outcomes == {"a": "done", "b": "wrong-state"}


@pytest.mark.parametrize(("first", "second"), [("denied", "done"), ("unknown", "wrong-state")])
def test_a_refusal_is_passed_over_but_a_doubt_ends_it(first, second):
    pool = pool_of(a=BUSY, b=BUSY)
    act = pool.act_on_machines
    pool.act_on_machines = lambda action, names: (
        [Result("a", Outcome(first))] if names == ["a"] else act(action, names)
    )
    assert roll(pool, "ab", 1) == ([], {"a": first, "b": second})


def test_only_jobs_that_lose_their_last_machine_are_listed():
    wants = ["Big", "Big || TARGET.Spare", "Big || TARGET.Going", "Going", "Nowhere"]
    jobs = [job(f"TARGET.{each}", cluster=number) for number, each in enumerate(wants, 1)]
    slots = [
        slot("a", "Big = true"),
        slot("b", "Spare = true"),
        slot("c", f"Going = true; {EMPTY}"),
    ]
    pool = MemoryPool(jobs, slots, now=NOW)

    def left(*names):
        return [each.id.cluster for each in plan_drain(pool, names).left_without_machine]

    assert (left("a"), left("b"), left("a", "b", "c"), pool.acts) == ([1, 3], [], [1, 2, 3], [])


def test_a_dump_gives_a_preview_and_takes_no_drain(cli):
    name = cli(*MIXED, "slots", "--json").json[0]["Name"].partition("@")[2]
    ran = cli(*MIXED, "drain", name, "typo", "--dry-run", "--evict", "--json")
    assert (ran.status, ran.outcomes) == (1, {name: "unchanged", "typo": "not-found"})
    assert "  evicted · " in ran.err
    assert cli(*MIXED, "drain", name, "--at-most", 1, "--json").outcomes == {name: "denied"}


@pytest.mark.parametrize(
    "words",
    [("--cancel", "--at-most=1"), ("--cancel", "--reason=x"), ("--reason", "x" * 501)],
)
def test_bad_options_are_refused(cli, words):
    assert cli(*MIXED, "drain", "node1", *words).status == 2
