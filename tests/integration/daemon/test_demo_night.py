"""The demo's recording of the night before."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest

from condor_tui.common.times import parse_time
from condor_tui.settings.source_spec import SampleSource
from condor_tui.sources.local_daemon import open_sample, sample_folder
from condor_tui.sources.recordings import recording_folder, wait_for_past
from condor_tui.sources.samples.night.__main__ import record_night
from scheduler_core.pools import Unreachable
from scheduler_core.recording.pool import RecordedPool
from scheduler_core.recording.reader import Recording
from scheduler_core.recording.recorder import Recorder
from tests.support.embedded import is_alive
from tests.support.waiting import wait_until

DEMO = SampleSource("demo")


@pytest.fixture
def set_zone():
    with pytest.MonkeyPatch.context() as patch:

        def set_to(name):
            patch.setenv("TZ", name)
            time.tzset()

        yield set_to
    time.tzset()


@pytest.mark.parametrize(
    ("zone", "day"),
    [
        ("Pacific/Kiritimati", "2026-01-01"),
        ("Europe/Berlin", "2026-03-29"),
        ("Europe/Helsinki", "2026-03-29"),  # There is no 03:00.
        ("Europe/Helsinki", "2026-10-25"),  # There are two.
    ],
)
def test_the_night_has_its_story_in_any_zone(zone, day, set_zone, tmp_path, monkeypatch, cli):
    set_zone(zone)
    monkeypatch.chdir(sample_folder("demo"))
    end = int(parse_time(f"{day}T17:58:30", 0))
    record_night(sample_folder("demo") / "pool.toml", tmp_path, end)
    night, at = ("--recording", tmp_path / "recording"), ("--as-of", parse_time("03:10", end))

    assert "node2 looks like a black hole" in cli(*night, "doctor", *at).out
    assert "too little free" in cli(*night, "why", "9004.0", *at).out
    waits = cli(*night, "timeline", "9004.0", "--json").json["waits"]
    assert [each["reason"] for each in waits] == ["at its group's quota", "for memory"]
    events = cli(*night, "events", "--bursts", "--json").json
    (held,) = (each for each in events if each["kind"] == "held")
    assert "jobs held on node2" in held["text"]
    assert [e["kind"] for e in events if e["subject"] == "node2"] == ["drained", "resumed"]
    assert not {"gap", "left"} & {each["kind"] for each in events}
    assert cli(*night, "queue", "--json").json == []


def test_a_command_finds_the_night_by_the_demos_clock(cli, set_zone):
    set_zone("America/Los_Angeles")
    ran = cli("--demo", "why", "9004.0", "--as-of", "03:10")
    assert "03:10:00, from the recording of demo" in ran.err
    assert ran.out.startswith("9004.0  Waiting")


def test_it_is_made_only_when_needed_and_the_live_demo_carries_it_on():
    with open_sample("demo") as pool, ThreadPoolExecutor() as threads:
        folder = recording_folder(DEMO, pool, wait=False)
        wait_until(lambda: pool.history().jobs, "a live job to finish")
        assert not list(pool.state_dir.glob("recording*"))
        assert set(threads.map(lambda _: recording_folder(DEMO, pool).exists(), "ab")) == {True}
        with closing(Recording(folder)) as recording:
            (first, seam), night = recording.span, RecordedPool(recording).snapshot()
            with closing(Recorder(pool, folder, is_incidental=True)) as recorder:
                recorder.record()
            live = RecordedPool(recording)
            assert recording.span[0] == first
            assert not recording.gaps(first, live.moment.time)
            assert live.finished_jobs(0).complete_since == first
            events = recording.events(seam + 1)
        assert [m.name for m in night.machines] == [m.name for m in pool.snapshot().machines]
        assert not {"left", "gone", "joined", "cleared"} & {each.kind for each in events}
        submitted = [each.subject for each in events if each.kind == "submitted"]
        assert submitted and len(submitted) == len(set(submitted))


@pytest.mark.parametrize("ending", ["killed", "closed"])
def test_a_night_that_is_cut_short_is_an_error_and_leaves_nothing(ending):
    with open_sample("demo") as pool, ThreadPoolExecutor() as threads:
        daemon, waiting = psutil.Process(pool.daemon_pid()), threads.submit(wait_for_past, pool)

        def makers():
            return [each for each in daemon.children() if "samples.night" in str(each.cmdline())]

        (maker,) = wait_until(makers, "the night to be begun")
        maker.suspend()
        if ending == "killed":
            maker.send_signal(signal.SIGKILL)
        else:
            pool.close()
        with pytest.raises(Unreachable, match="the sample's night could not be recorded"):
            waiting.result()
        assert not (pool.state_dir / "recording").exists()
        assert not is_alive(maker.pid)
