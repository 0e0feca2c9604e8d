"""What changed between readings, and why jobs waited."""

import re
import time

import pytest

from condor_tui.sources.audit_log import personal_trail
from scheduler_core.audit.record import AuditItem, AuditRecord
from scheduler_core.classad import ClassAd
from scheduler_core.model import Feed, Job, Snapshot
from scheduler_core.recording.events import Event, bursts
from scheduler_core.recording.writing.changes import JobChanges
from tests.support import ads

STEPS = {
    "started": lambda pool: pool.start(1),
    "evicted": lambda pool: pool.change(1, JobStatus=1, LastVacateTime=pool.now),
    "held": lambda pool: pool.hold(1),
    "released": lambda pool: pool.change(1, JobStatus=1),
    "completed": lambda pool: pool.finish(1),
    "removed": lambda pool: pool.finish(1, status=3),
}
LIVES = [
    "started completed",
    "removed",
    "held removed",
    "started removed",
    "started held removed",
    "started evicted removed",
    "held released started completed",
    "started held released removed",
    "started evicted started completed",
    "started held released started held",
]


def told(pool, *kinds):
    return [each for each in pool.recording.events() if each.kind in kinds]


def live(pool, steps, reads_after):
    pool.record()
    pool.submit(1)
    times = [pool.now]
    for place, step in enumerate(steps):
        pool.record(then=0) if place in reads_after else None
        pool.now += 10
        STEPS[step](pool)
        times.append(pool.now)
    for _ in range(3):
        pool.record()
    return times, told(pool, "submitted", "left", *STEPS)


@pytest.mark.parametrize("life", [*LIVES, "started evicted held released"])
def test_each_step_of_a_job_is_an_event_at_its_own_time(scripted, life):
    steps = life.split()
    times, events = live(scripted, steps, range(9))
    assert [(each.kind, each.time) for each in events] == [
        *zip(["submitted", *steps], times, strict=True)
    ]
    assert {each.subject for each in events} == {"1.0"}


@pytest.mark.parametrize("life", LIVES)
@pytest.mark.parametrize("reads_after", [(), (1,), (2,)])
def test_steps_between_two_readings_are_counted_and_none_is_made_up(scripted, life, reads_after):
    _, events = live(scripted, life.split(), reads_after)
    counted = [e.kind for e in events for _ in range(2 if " 2 times" in e.text else 1)]
    assert sorted(counted) == sorted(["submitted", *life.split()])


@pytest.mark.parametrize("reads_after", [(), (1,), (2,), (3,), range(9)])
@pytest.mark.parametrize(
    "life", [*(each for each in LIVES if "started held" in each), "started evicted started held"]
)
def test_a_policy_hold_is_one_hold_however_often_it_was_counted(
    scripted, monkeypatch, life, reads_after
):
    monkeypatch.setitem(STEPS, "held", lambda pool: pool.hold(1, counted=4))
    _, events = live(scripted, life.split(), reads_after)
    counted = [e.kind for e in events for _ in range(2 if " 2 times" in e.text else 1)]
    assert sorted(counted) == sorted(["submitted", *life.split()])
    assert not re.search(r" [3-9] times", str(events))


def test_a_reconnection_is_no_second_run(scripted):
    scripted.submit(1)
    scripted.record()
    scripted.start(1)
    scripted.change(1, NumShadowStarts=2, NumJobReconnects=1)
    scripted.finish(1)
    scripted.record()
    assert [each.kind for each in scripted.recording.events()] == ["started", "completed"]


def test_a_suspension_has_its_own_time(scripted):
    live(scripted, ["started"], ())
    scripted.change(1, JobStatus=7, LastSuspensionTime=(suspended := scripted.now - 20))
    scripted.record()
    assert [each.time for each in told(scripted, "suspended")] == [suspended]


@pytest.mark.parametrize("is_cached", [False, True])
def test_what_a_restarted_collector_has_yet_to_hear_of_has_not_gone(
    scripted, monkeypatch, is_cached
):
    def snapshot(*, wait=None):
        if wait is None or not is_cached:
            scripted.parts["daemons"] = (collector,)
        return type(scripted).snapshot(scripted)

    def record_with(*machines):
        scripted.machines = [ads.slot(name) for name in machines]
        return scripted.record()

    monkeypatch.setattr("scheduler_core.recording.writing.session.FEW_SLOTS", -1)
    scripted.submit(1, wants="TARGET.Memroy > 1")
    record_with("node1", "node2")
    restart = scripted.now - 10
    collector = ClassAd({"MyType": "Collector", "Name": "cm", "DaemonStartTime": restart})
    scripted.snapshot = snapshot
    record_with()
    for _ in range(8):
        record_with("node1")
    (gone,) = told(scripted, "gone", "joined")
    assert (gone.subject, gone.time > restart + 300) == ("node2", True)
    assert not [each for each in told(scripted, "cleared") if "Memroy" in each.text]


def test_the_first_reading_is_no_news_and_a_restart_repeats_nothing(scripted):
    scripted.submit(1)
    scripted.submit(2)
    scripted.finish(2)
    scripted.record()
    scripted.restart_recorder()
    scripted.start(1)
    scripted.record()
    assert [(each.subject, each.kind) for each in scripted.recording.events()] == [
        ("1.0", "started")
    ]


def test_a_job_that_leaves_with_no_history_is_not_called_completed(scripted):
    scripted.submit(1)
    scripted.record()
    scripted.vanish(1)
    for _ in range(3):
        scripted.record()
    assert [each.kind for each in scripted.recording.events()] == ["left"]


def test_a_second_schedd_renames_the_jobs_but_is_no_event_of_theirs():
    changes, job = JobChanges(), ads.job()
    events = []
    for minute, label in enumerate(["", "ap", "ap", "ap", "", "", ""]):
        jobs, feeds = (Job.of(job.ad, label),), (Feed(name="ap", read_at=1, schedd=label),)
        changes.follow_schedds(feeds)
        events += changes.seen(jobs, minute, ads.NOW)
        events += changes.departed(Snapshot(now=ads.NOW, jobs=jobs, feeds=feeds), ads.NOW)
    assert events == []


def test_machines_come_drain_and_go(scripted):
    busy = 'Draining = true; Cpus = 4; DrainReason = "kernel"'
    for states in ([], [""], [busy], ['Draining = true; State = "Drained"'], [""], []):
        scripted.machines[1:] = [ads.slot("node2", each) for each in states]
        scripted.record()
    events = [each for each in scripted.recording.events() if each.subject == "node2"]
    assert [each.kind for each in events] == ["joined", "draining", "drained", "resumed", "gone"]
    assert "kernel" in events[1].text


def test_a_startd_that_is_switched_off_was_not_drained(scripted):
    node2 = [ads.slot("node2")]
    for slots in (node2, [], node2):
        scripted.machines[1:] = slots
        scripted.parts["stopped_machines"] = () if slots else ("node2",)
        scripted.record()
    assert [each.kind for each in scripted.recording.events()] == ["gone", "joined"]


def test_a_job_that_ran_and_was_removed_on_hold_has_its_events_in_order(scripted):
    scripted.submit(1)
    scripted.record()
    scripted.start(1)
    scripted.hold(1)
    scripted.finish(1, status=3)
    scripted.record()
    assert [each.kind for each in scripted.recording.events()] == ["started", "held", "removed"]


def test_a_time_of_day_just_after_the_recording_is_not_yesterdays(scripted, cli):
    first = scripted.record()
    scripted.submit(1)
    scripted.record()

    def events(*offsets):
        since, until = (time.strftime("%H:%M", time.localtime(first + each)) for each in offsets)
        return cli("--recording", scripted.folder, "events", "--since", since, "--until", until)

    assert "submitted" in events(-60, 900).out
    assert "submitted" in events(-60, 5 * 3600).out
    assert "submitted" not in events(600, 900).out


def test_a_daemons_restart_is_told_once(scripted):
    first = scripted.now
    for started in (first - 500, first - 500, first + 100, first + 100):
        schedd = ClassAd({"MyType": "Scheduler", "Name": "ap", "DaemonStartTime": started})
        scripted.parts["schedds"] = (schedd,)
        scripted.record()
    assert told(scripted, "restarted") == [
        Event(first + 100, "ap", "restarted", "schedd ap restarted")
    ]


def test_a_problem_is_raised_once_and_cleared_once_across_a_restart(scripted):
    scripted.submit(1, wants="TARGET.Memroy > 1")
    raised = scripted.record()
    scripted.restart_recorder()
    scripted.record()
    scripted.finish(1, status=3)
    cleared = scripted.record()
    events = told(scripted, "raised", "cleared")
    assert [(each.kind, each.time) for each in events] == [("raised", raised), ("cleared", cleared)]
    assert "Memroy" in events[0].text


def test_the_command_lists_a_period_with_our_own_actions_on_that_pool(scripted, cli):
    scripted.record()
    scripted.submit(1)
    scripted.submit(2, 'Owner = "bob"')
    submitted = scripted.record()
    for pool in ("scripted", "another"):
        items = (AuditItem(subject="1.0", outcome="done"),)
        own = {"user": "root", "kind": "live HTCondor", "action": "hold", "items": items}
        personal_trail().append(AuditRecord(id=pool, time=scripted.now, pool=pool, **own), 0)
    scripted.hold(1)
    scripted.record()

    def kinds(*words):
        found = cli("--recording", scripted.folder, "events", "--json", *words).json
        return [f"{each['subject']} {each['kind']}" for each in found if each["kind"] != "raised"]

    assert kinds() == ["1.0 submitted", "2.0 submitted", "1.0 action", "1.0 held"]
    assert kinds("--since", "30s") == kinds("1", "--since", "30s") == ["1.0 action", "1.0 held"]
    assert kinds("--until", submitted) == kinds("--as-of", submitted) == kinds()[:2]
    assert kinds("bob") == ["2.0 submitted"]
    ran = cli("--recording", scripted.folder, "events", "--until", submitted - 9999)
    assert (ran.status, "outside the recording" in ran.err) == (1, True)


def test_a_burst_is_one_line_for_each_machine():
    held = [Event(n * 540 // 211, f"{n}.0", "held", "", "node07", f"u{n % 2}") for n in range(212)]
    others = [
        Event(9, "999.0", "held", "elsewhere", "node08"),
        Event(900, "5.0", "held", "late", "node07"),
    ]
    lines = [each.text for each in bursts(sorted([*held, *others]))]
    assert lines == ["212 jobs held on node07 in 9 min", "elsewhere", "late"]


def test_a_timeline_tells_why_the_job_waited_stretch_by_stretch(scripted, cli):
    scripted.submit(1, count=2)
    for minutes, slot in (180, "Draining = true"), (20, "Memory = 100"):
        scripted.machines = [ads.slot("node1", slot)]
        for _ in range(minutes // 2):
            scripted.record(then=120)
    scripted.start(1)
    scripted.now += 30
    scripted.record()
    past = ("--recording", scripted.folder, "timeline", "1.0")
    assert "it waited 3 h for a machine in service, then 20 min for memory." in cli(*past).out
    earlier = cli(*past, "--json", "--as-of", ads.NOW + 3600).json
    assert earlier["waits"] == [
        {"time": ads.NOW, "seconds": 3600, "reason": "for a machine in service"}
    ]


def test_a_gap_is_no_part_of_a_wait(scripted):
    scripted.submit(1, wants="false")
    times = [scripted.record(then) for then in (60, 3600, 60, 60)]
    waits = scripted.recording.waits(scripted.whole[1, 0, ""], times[-1])
    assert [each[:2] for each in waits] == [(times[0], times[1]), (times[2], times[3])]


def test_a_timeline_with_no_log_has_the_steps_that_the_ad_has_lost(scripted, cli):
    life = ["started", "held", "released", "started", "completed"]
    times, _ = live(scripted, life, range(9))
    story = cli("--recording", scripted.folder, "timeline", "1.0", "--json").json
    recorded = [each for each in story["steps"] if each["source"] == "recording"]
    assert [(each["step"], each["time"]) for each in recorded] == [
        *zip(life[:3], times[1:4], strict=True)
    ]
    assert (recorded[1]["detail"], "and the recording" in story["partial"]) == ("no room", True)


def test_a_timeline_has_an_eviction_before_the_run_that_began_in_the_same_second(scripted, cli):
    scripted.submit(1)
    scripted.record()
    for step, seconds in ("started", 5), ("evicted", 0), ("started", 5):
        STEPS[step](scripted)
        scripted.record(then=seconds)
    steps = cli("--recording", scripted.folder, "timeline", "1.0", "--json").json["steps"]
    assert [each["step"] for each in steps][:4] == ["submitted", "started", "evicted", "matched"]


def test_a_past_timeline_says_who_had_acted_by_then(scripted, cli):
    times, _ = live(scripted, ["started", "held", "released"], range(9))
    for action, at in ("hold", times[2]), ("release", times[3]):
        own = {"user": "root", "pool": "scripted", "kind": "live HTCondor", "action": action}
        items = (AuditItem(subject="1.0", outcome="done"),)
        personal_trail().append(AuditRecord(id=action, time=at, items=items, **own), 0)
    past = ("--recording", scripted.folder, "--as-of", times[3] - 1)
    steps = cli(*past, "timeline", "1.0", "--json").json["steps"]
    assert [(each["step"], each["time"]) for each in steps if each["by"]] == [("held", times[2])]
