"""The console in the past, on a pool in memory that a real recorder has recorded."""

import threading
import time
from contextlib import closing
from dataclasses import replace

import pytest

from condor_tui.common.paths import state_folder
from condor_tui.common.styled_text import plain
from condor_tui.settings.file import change_settings, load_settings
from condor_tui.settings.model import Profile
from condor_tui.settings.source_spec import CondorSource, DumpSource, RecordingSource
from condor_tui.sources.open import open_pool
from condor_tui.sources.recordings import recording_folder
from condor_tui.tui.app import CondorApp
from condor_tui.tui.data.diagnosis_cache import DiagnosisCache
from condor_tui.tui.pane_registry import TABS
from scheduler_core.classad import parse
from scheduler_core.model import Ability, Feed, JobId, Listing
from scheduler_core.model.job import select
from scheduler_core.pools import Refused, Unreachable
from scheduler_core.recording.reader import Recording
from scheduler_core.recording.recorder import Recorder
from scheduler_core.recording.writing.store import RecordingStore
from tests.support.ads import slot
from tests.support.memory_collector import ProjectingPool
from tests.support.memory_pool import MemoryPool, job
from tests.support.scripted_pool import ScriptedPool
from tests.support.settings import DUMP, write_settings
from tests.support.tui import SMALL, running

THREE = int(time.mktime((2023, 11, 14, 3, 0, 0, 0, 0, -1)))
SOURCE = CondorSource()
LIVE = Profile.unsaved(SOURCE)
HELD = {"JobStatus": 5, "HoldReason": "the disk is full", "HoldReasonCode": 13}
TOO_BIG = {"RequestMemory": 999_999, "Requirements": parse("TARGET.Memory >= RequestMemory")}


class NightPool(MemoryPool):
    finished = ()

    @property
    def info(self):
        info = super().info
        return replace(info, abilities=info.abilities | {Ability.HISTORY})

    def snapshot(self, *, wait=None):
        feeds = self.feeds or (Feed(name=self.name, read_at=time.time(), schedd=""),)
        settings = {"UPDATE_INTERVAL": "999999"}
        return replace(super().snapshot(), feeds=feeds, settings=settings)

    def history(self, refs=None, constraint=None, *, limit=1000):
        return Listing(jobs=select(self.finished, refs, constraint, self.snapshot().context))


def queued(cluster, proc=0, **attributes):
    return job(cluster, proc, **{"QDate": THREE, "EnteredCurrentStatus": THREE, **attributes})


@pytest.fixture
def pool(monkeypatch):
    """Recorded each minute from 03:00 to 03:03, and after a gap at 05:00. Now it is 05:01."""
    pool = NightPool(slots=[slot("node07")])

    def open_ours(source, **options):
        return pool if source == SOURCE else open_pool(source, **options)

    monkeypatch.setattr("condor_tui.tui.app.open_pool", open_ours)
    monkeypatch.setattr("condor_tui.tui.runtime.recording_watcher._SECONDS_BETWEEN_LOOKS", 0.05)
    monkeypatch.setattr("condor_tui.tui.runtime.recording_watcher._SECONDS_BETWEEN_MOMENTS", 0.2)
    write_settings("record = false")
    big, small = queued(1, Environment="TOKEN=hunter2", **TOO_BIG), queued(2, Owner="bob")
    late = {"Owner": "carol", "QDate": THREE + 110, "EnteredCurrentStatus": THREE + 115}
    held = [queued(3, proc, **late, **HELD) for proc in range(4)]
    done = queued(2, Owner="bob", JobStatus=4, ExitCode=7, EnteredCurrentStatus=THREE + 170)
    stopped = queued(1, EnteredCurrentStatus=THREE + 7000, **HELD)
    with closing(Recorder(pool, recording_folder(SOURCE))) as recorder:
        for minute, jobs, finished in [
            (0, [big, small], []),
            (1, [big, small], []),
            (2, [big, small, *held], []),
            (3, [big, *held], [done]),
            (120, [stopped, *held], [done]),
        ]:
            pool.now, pool.finished = THREE + 60 * minute, finished
            pool.set_jobs(jobs)
            recorder.record()
    pool.now += 60
    pool.set_jobs([stopped, *held, queued(9, Owner="zoe")])
    return pool


async def go(terminal, typed, *texts, without=()):
    await terminal.until(lambda: terminal.app.main.rewinder.moments, "the recording")
    await terminal.press("@")
    await terminal.sees("Go to a time")
    await terminal.type(f"{typed}\r")
    await terminal.sees(f"as of {typed}", *texts, without=without)


@pytest.mark.parametrize("size", [SMALL, (200, 60)])
async def test_steps_tell_the_time_in_words_and_show_a_gap(pool, size):
    async with running(LIVE, size) as terminal:
        await terminal.sees("zoe", without=["as of", "◂"])
        await go(terminal, "03:03", "1 h ago", "03:00 ◂", "●", "··━", "5 jobs", without=["zoe"])
        await terminal.press(",")
        await terminal.sees("as of 03:02:00", "bob", "carol")
        await terminal.press("{")
        await terminal.sees("as of 03:00:00", "◂●", without=["carol"])
        await terminal.press(",")
        await terminal.sees("first moment")
        await terminal.type("....")
        await terminal.sees("as of 05:00:00, 1 min ago", "Passed a gap", "1 h 57 min")
        await terminal.press(".")
        await terminal.sees("zoe", "just now", without=["as of", "◂"])


async def test_a_key_waits_for_a_past_that_is_still_being_made(pool, monkeypatch):
    made = threading.Event()
    wait = "condor_tui.tui.runtime.recording_watcher.wait_for_past"
    monkeypatch.setattr(wait, lambda pool: made.wait(60))
    async with running(LIVE, SMALL) as terminal:
        await terminal.sees("zoe")
        await terminal.press(",")
        await terminal.sees("Waiting for the recording", without=["as of"])
        made.set()
        await terminal.sees("as of 05:00:00")


async def test_a_time_that_was_not_recorded_is_refused(pool):
    async with running(LIVE) as terminal:
        await go(terminal, "03:00")
        for typed, problem in ("04:00", "is in a gap"), ("02:00", "outside"), ("x", "cannot read"):
            await terminal.type(f"@{typed}\r")
            await terminal.sees(problem)
            await terminal.press("escape")
        await terminal.type("@now\r")
        await terminal.sees("zoe", without=["as of"])


async def test_play_runs_on_to_the_present(pool, monkeypatch):
    monkeypatch.setattr("condor_tui.tui.runtime.rewinder._SECONDS_PER_BEAT", 0.02)
    async with running(LIVE, as_of="03:00") as terminal:
        await terminal.sees("as of 03:00", "+ play")
        await terminal.press("+")
        await terminal.sees("zoe", without=["as of"])


async def test_the_cursor_comes_back_to_a_job_that_a_moment_lacks(pool):
    async with running(LIVE) as terminal:
        await terminal.go_to("3.2")
        await go(terminal, "03:00", "2 jobs")
        await terminal.press("$")
        await terminal.sees("zoe")
        await terminal.is_on("3.2")


async def test_the_keys_of_change_follow_the_selected_job(pool):
    async with running(LIVE, as_of="03:00") as terminal:
        await terminal.go_to("1.0")
        await terminal.sees("Never")
        await terminal.press(")")
        await terminal.sees("as of 05:00", "Held", without=["Never"])
        await terminal.press(")")
        await terminal.sees("No later change of 1.0")
        await terminal.go_to("3.1")
        await terminal.press("(")
        await terminal.sees("as of 03:02")


@pytest.mark.parametrize(
    ("keys", "now", "then"),
    [
        ("0", "zoe", "bob"),
        ('1/Owner != "carol"\r', "zoe", "bob"),
        ("1\r", "the disk is full", "RequestMemory"),
        ("1d", "MY job 1.0", "TARGET.Memory >= RequestMemory"),
        ("1t", "held", "waited"),
        ("3", "the disk is full", "No job is held"),
        ("7", "held", "Job 1.0 of alice can never run"),
        ("8", "bob", "No job has finished yet"),
        ("6U", "the last day · ", " to 2023-11-14 03:01"),
    ],
)
async def test_an_open_page_shows_the_moment_and_then_the_present_again(pool, keys, now, then):
    async with running(LIVE) as terminal:
        await terminal.is_on("1.0")
        await terminal.type(keys)
        await terminal.sees(now, without=[then] * (then != "waited"))
        await go(terminal, "03:01", then, without=["zoe", "disk is full", "■ held"])
        await terminal.press("$")
        await terminal.sees(now, without=["as of", *[then] * (then != "waited")])


async def test_a_late_answer_for_another_moment_is_not_shown(pool, monkeypatch):
    explain, asked, may_answer = DiagnosisCache.explain, threading.Event(), threading.Event()
    shown = []

    def slow_at_first(cache, pool_state, subject):
        answer = explain(cache, pool_state, subject)
        if pool_state.pool.info.is_live:
            asked.set()
            may_answer.wait(90)
        return answer

    monkeypatch.setattr(DiagnosisCache, "explain", slow_at_first)
    async with running(LIVE) as terminal:
        await terminal.until(asked.is_set, "the question")
        await go(terminal, "03:01")
        why = terminal.app.main.pane.why
        show = why.show
        monkeypatch.setattr(why, "show", lambda lines: (shown.append(str(lines)), show(lines)))
        may_answer.set()
        await terminal.sees("Never")
        assert shown and not any("disk is full" in each for each in shown)


async def test_no_action_works_in_the_past_and_each_key_says_why(pool):
    async with running(LIVE) as terminal:
        await terminal.go_to("9.0")
        await terminal.press("space")
        await go(terminal, "03:03", "1 marked")
        for keys in (*"hrxvuepfSlRAZ", ["delete"], "2D", "2U", "6h", "9r"):
            terminal.app.clear_notifications()
            await terminal.sees(without=["does not work"])
            await terminal.press(*keys)
            await terminal.sees("does not work in the past", "$ returns to now")
            assert terminal.app.screen is terminal.app.main
        await terminal.press("1", "$")
        await terminal.sees("zoe", "1 marked")
        await terminal.press("h")
        await terminal.sees("Hold 1 job")
    assert pool.acts == []


async def test_an_action_is_refused_while_the_moment_is_still_loading(pool, monkeypatch):
    load, may_load = Recording.load, threading.Event()
    monkeypatch.setattr(Recording, "load", lambda *given: may_load.wait(90) and load(*given))
    async with running(LIVE) as terminal:
        await terminal.until(lambda: terminal.app.main.rewinder.moments, "the recording")
        await terminal.go_to("9.0")
        await terminal.type(",h")
        await terminal.sees("does not work in the past")
        await terminal.press("?")
        may_load.set()
        await terminal.until(lambda: terminal.app.main.rewinder.pool_state, "the moment")
        assert not terminal.app.main.pool_state.is_past
        await terminal.press("escape")
        await terminal.sees("as of 05:00")


async def test_a_point_on_a_chart_goes_to_its_moment(pool):
    async with running(LIVE, (200, 60), pane=None) as terminal:
        await terminal.sees("3 h ago", "Held 5 jobs")
        y = next(y for y, line in enumerate(terminal.lines) if "3 h ago" in line) - 1
        await terminal.click_at(terminal.lines[y].index("█"), y)
        await terminal.sees("as of 03:00", "▲03:00", "Held 0 jobs")
        await terminal.press("]")
        await terminal.sees("Held 4 jobs")
        await terminal.press("$", "[")
        await terminal.sees("as of 05:00", "05:00▲")


async def test_a_silent_schedd_shows_as_such(pool):
    with closing(Recorder(pool, recording_folder(SOURCE))) as recorder:
        recorder.record()
        pool.feeds = (Feed(name="ap", read_at=pool.now, schedd="", problem="it hangs"),)
        for _ in range(9):
            pool.now += 60
            recorder.record()
    pool.feeds = None
    async with running(LIVE, pane=None, as_of="05:03") as terminal:
        await terminal.sees("ap: stale for 2 min: it hangs", "╌", "░", without=["trying again"])


async def test_what_was_not_recorded_is_never_undefined(pool):
    write_settings('record = false\n[expressions.queue]\nENV = "Environment"')
    async with running(LIVE, (200, 40), as_of="03:00") as terminal:
        await terminal.is_on("(not recorded)")
        await terminal.type('/Environment == "x"')
        await terminal.sees("Environment was not recorded")
        await terminal.press("escape", "home", "enter")
        await terminal.sees("This is what was recorded", "RequestMemory", without=["hunter2"])
        await terminal.type("4nEnvironment")
        await terminal.sees("Environment was not recorded", without=["undefined"])


async def test_why_tells_how_a_job_ended_whose_record_is_not_whole(monkeypatch, tmp_path):
    monkeypatch.setattr("scheduler_core.recording.writing.job_reader._WHOLE_RECORDS", 1)
    with ScriptedPool(tmp_path) as scripted:
        scripted.record()
        for cluster in (1, 2, 3):
            scripted.submit(cluster)
            scripted.finish(cluster)
        scripted.record()
        assert not scripted.at().history().job_by_id[JobId(1, 0)].is_whole
    async with running(Profile.unsaved(RecordingSource(tmp_path))) as terminal:
        await terminal.show_pane("History")
        await terminal.go_to("1.0")
        await terminal.press("enter")
        await terminal.sees("Why 1.0", "exit code 0")


async def test_every_pane_works_on_partly_recorded_ads(pool, monkeypatch, tmp_path):
    monkeypatch.setattr("scheduler_core.recording.writing.session.FEW_SLOTS", 0)
    monkeypatch.setattr("scheduler_core.recording.writing.job_reader.FEW_JOBS", 1)
    pool.slots = tuple(slot(f"n{number}", "Shelf = 7") for number in range(36))
    pool.set_jobs([queued(1, n, Shelf=7, AutoClusterId=1, **TOO_BIG) for n in range(9)])
    with closing(Recorder(ProjectingPool(pool), tmp_path)) as recorder:
        recorder.record()
    async with running(Profile.unsaved(RecordingSource(tmp_path)), (200, 40)) as terminal:
        await terminal.go_to("1.4")
        await terminal.sees("Why 1.4", "Never")
        for keys, text in [
            ("\r", "This is what was recorded"),
            ("t", "submitted"),
            ("1d", "was not recorded"),
            ("2", "36 slots"),
            ("/Shelf == 7", "shelf was not recorded"),
        ]:
            await terminal.type(keys)
            await terminal.sees(text, without=["undefined"])
        await terminal.press("escape")
        await terminal.go_to("n0")
        await terminal.press("down", "enter")
        await terminal.sees("This is what was recorded", "Memory", without=["Shelf"])
        for title in TABS:
            await terminal.show_pane(title)
            await terminal.sees(f"{title}]", without=["Reading", "Examining"])


async def test_a_burst_opens_to_its_events_and_an_event_leads_to_its_moment(pool):
    async with running(LIVE, SMALL, pane="History") as terminal:
        await terminal.sees("e events")
        await terminal.press("e")
        await terminal.sees("nothing was recorded for 1 h 57 min", without=["job 3.2"])
        await terminal.go_to("4 jobs of carol held")
        await terminal.press("enter")
        await terminal.go_to("job 3.2")
        await terminal.press("enter")
        await terminal.sees("as of 03:02", "Job 3.2", "the disk is full")
        await terminal.press("escape")
        await terminal.is_on("job 3.2")
        await terminal.sees(without=["nothing was recorded"])
        await terminal.go_to("Job 1.0 of alice can never run")
        await terminal.press("enter")
        await terminal.sees("as of 03:00", "[7 Doctor]", "Job 1.0 of alice", without=["of bob"])


async def test_a_recording_by_itself_opens_at_its_newest_moment_and_grows(pool):
    folder = recording_folder(SOURCE)
    async with running(Profile.unsaved(RecordingSource(folder))) as terminal:
        await terminal.sees("as of Nov 14 05:00:00", "d ago", "$ newest")
        with closing(Recorder(pool, folder)) as recorder:
            recorder.record()
        await terminal.press("+")
        await terminal.sees("05:01:00", "zoe")


async def test_a_pool_that_cannot_be_opened_can_be_rewound(pool, monkeypatch):
    def open_recordings(source, **options):
        if source == SOURCE:
            raise Unreachable("it is down")
        return open_pool(source, **options)

    monkeypatch.setattr("condor_tui.tui.app.open_pool", open_recordings)
    async with running(LIVE, as_of=str(THREE)) as terminal:
        await terminal.sees("03:00:00", "bob")


@pytest.mark.parametrize(
    ("source", "problem"),
    [(SOURCE, "outside the recording, which runs from"), (DumpSource(DUMP), "has no recording")],
)
async def test_the_console_does_not_open_at_a_time_that_it_lacks(pool, source, problem):
    app = CondorApp(Profile.unsaved(source), as_of="02:00")
    async with app.run_test() as pilot:
        while app.failure is None:
            await pilot.pause(0.02)
    app.close_pool()
    assert problem in str(app.failure) and app.main.pool_state is None


async def test_it_records_meanwhile_and_takes_over_from_another_process(pool, monkeypatch):
    write_settings("")
    tries, record = [], Recorder.record
    monkeypatch.setattr(Recorder, "record", lambda it: (tries.append(it), record(it)))
    other_process = RecordingStore(recording_folder(SOURCE))
    async with running(LIVE, as_of="03:00") as terminal:
        rewinder = terminal.app.main.rewinder
        await terminal.until(lambda: len(tries) > 2, "the recorder's tries")
        await terminal.sees("as of 03:00", without=["not recording"])
        assert len(rewinder.moments) == 5
        other_process.close()
        await terminal.until(lambda: len(rewinder.moments) > 5, "a new moment")
        await terminal.sees("as of 03:00", without=["zoe"])
        pool.now += 9
        await terminal.until(lambda: rewinder.now == pool.now, "a reading")
        await go(terminal, "05:01", "zoe")


async def test_a_full_disk_is_a_warning(pool, monkeypatch):
    def fail(*_):
        raise Refused("the disk has no room")

    write_settings("")
    with monkeypatch.context() as full:
        full.setattr(RecordingStore, "write", fail)
        async with running(LIVE) as terminal:
            await terminal.sees("! not recording: the disk has no room", "zoe")
            full.undo()
            await terminal.sees(without=["not recording"])


@pytest.mark.parametrize(
    ("settings", "is_recorded"),
    [
        ("", True),
        ("record = false", False),
        ("record = false\n[profiles.p]\ncondor = true\nrecord = true", True),
        ("[profiles.p]\ncondor = true\nrecord = false", False),
        ("record = false\nthem = 1", False),
    ],
)
async def test_the_setting_turns_recording_off(monkeypatch, settings, is_recorded):
    monkeypatch.setattr("condor_tui.tui.app.open_pool", lambda *_, **__: NightPool([job(1)]))
    write_settings(settings)
    async with running(replace(LIVE, name="p"), pane=None) as terminal:
        await terminal.sees("Idle 1 job", "2 min ago" if is_recorded else "has none")
        await terminal.press(",")
        await terminal.sees("as of" if is_recorded else "There is no recording of this pool")
    assert (state_folder() / "recordings").exists() == is_recorded


def test_saving_a_profile_keeps_recording_off():
    write_settings("[profiles.p]\ncondor = true\nrecord = false")

    def copy(settings):
        return settings.with_profile(replace(settings.profile("p"), name="copy"))

    change_settings(copy)
    assert [load_settings().preferences_of(name).record for name in ("p", "copy")] == [False] * 2


async def test_a_key_in_a_long_queue_does_not_bring_back_another_moments_rows(pool, monkeypatch):
    monkeypatch.setattr("condor_tui.tui.panes.queue.rows._LONG_QUEUE", 1)
    async with running(LIVE) as terminal:
        await terminal.sees("zoe")
        queue, captions = terminal.app.main.pane, []
        show = queue.table.show

        def noting(table_data, **options):
            captions.extend([plain(table_data.caption)] * queue.is_past)
            show(table_data, **options)

        monkeypatch.setattr(queue.table, "show", noting)
        await go(terminal, "03:00", "2 jobs")
        assert "2 jobs" in captions and "6 jobs" not in captions
