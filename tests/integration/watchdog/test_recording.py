"""The watchdog records HTCondor's pool, as watchdog.toml asks."""

import sqlite3
from contextlib import closing

from scheduler_core.recording.reader import Recording
from scheduler_core.recording.writing.store import RecordingStore
from tests.integration.watchdog.test_on_real_daemons import watchdog
from tests.support.real_condor import NEVER_RUNS
from tests.support.waiting import wait_until


def recorded_kinds(folder):
    with closing(Recording(folder)) as recording:
        return {each.kind for each in recording.events()} if recording.moments() else None


def test_an_empty_table_records_where_as_of_looks(condor, tmp_path, cli):
    job = f"{condor.submit(NEVER_RUNS)}.0"
    with watchdog(tmp_path, "[record]\n") as dog:
        dog.wait_for(event="appeared")
        wait_until(lambda: job in cli("--condor", "queue", "--as-of", "now").out, "a moment")
    live = cli("--condor", "why", job, "--json").json
    condor.clear_queue()
    assert cli("--condor", "why", job, "--json", "--as-of", "now").json == live


def test_it_watches_on_while_it_cannot_record_and_then_takes_over(condor, tmp_path, capfd):
    folder = tmp_path / "past"
    folder.touch()
    logged = []

    def log():
        logged.append(capfd.readouterr().err)
        return "".join(logged)

    with watchdog(tmp_path, '[record]\nevery = 1\nto = "past"\n') as dog:
        wait_until(lambda: "not recording" in log(), "the warning")
        condor.submit(NEVER_RUNS)
        rule = dog.wait_for(event="appeared")["rule"]
        with closing(RecordingStore(tmp_path / "taken")):
            folder.unlink()
            folder.symlink_to("taken")
            condor.clear_queue()
            dog.wait_for(event="cleared", rule=rule)
            assert recorded_kinds(folder) is None
        wait_until(lambda: recorded_kinds(folder) is not None, "a first moment")
        condor.submit(NEVER_RUNS)
        wait_until(lambda: "submitted" in recorded_kinds(folder), "the new job")
    assert log().count("not recording") == 1
    RecordingStore(folder).close()


def test_neither_a_round_nor_the_stop_waits_for_a_recorder_that_is_stuck(condor, tmp_path, capfd):
    folder = tmp_path / "past"
    RecordingStore(folder).close()
    with closing(sqlite3.connect(folder / "recording.db")) as other:
        other.execute("BEGIN EXCLUSIVE")
        with watchdog(tmp_path, '[record]\nto = "past"\n') as dog:
            condor.submit(NEVER_RUNS)
            dog.wait_for(event="appeared")
    assert "not recording" not in capfd.readouterr().err, "the recorder was waited for"
    assert recorded_kinds(folder) is None
