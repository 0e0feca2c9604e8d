"""What a recording costs, who may write it, and what it survives."""

import random
import shutil
import sqlite3
import stat
from contextlib import closing

import pytest

from scheduler_core.model.units import MB
from scheduler_core.pools import BadRequest, Refused
from scheduler_core.recording.format.database import FILE_NAME, Database
from scheduler_core.recording.recorder import Recorder
from scheduler_core.recording.writing import job_reader


def size_of(pool):
    return (pool.folder / FILE_NAME).stat().st_size


def noise(seed, length=20_000):
    return random.Random(seed).randbytes(length).hex()


def test_changes_are_stored_and_not_copies(scripted):
    for cluster in range(1, 11):
        scripted.submit(cluster, f'Notes = "{noise(cluster)}"', count=5)
    scripted.record()
    first = size_of(scripted)
    for minute in range(50):
        scripted.change(1 + minute % 10, JobPrio=minute)
        scripted.record()
    assert first > 200_000 and size_of(scripted) < 3 * first


def test_the_folder_and_its_files_are_private(scripted):
    scripted.folder.mkdir(0o755)
    scripted.record()
    paths = (scripted.folder, *scripted.folder.iterdir())
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in paths} == {0}


def test_a_folder_with_other_files_is_left_alone(scripted):
    scripted.folder.mkdir(0o755)
    (scripted.folder / "thesis.tex").touch()
    with pytest.raises(BadRequest, match="needs a folder of its own"):
        scripted.record()
    assert stat.S_IMODE(scripted.folder.stat().st_mode) == 0o755


def test_a_second_recorder_writes_only_once_the_first_has_ended(scripted):
    scripted.record()
    with closing(Recorder(scripted, scripted.folder)) as second:
        second.record_or_note()
        assert (second.is_writing, second.problem) == (False, "")
        assert len(scripted.recording.moments()) == 1
        scripted.recorder.close()
        second.record_or_note()
        assert (second.is_writing, len(scripted.recording.moments())) == (True, 2)


def test_another_pool_is_not_mixed_in(scripted):
    scripted.record()
    scripted.name = "other"
    scripted.restart_recorder()
    with pytest.raises(BadRequest, match="is the recording of scripted"):
        scripted.record()


def test_a_reader_never_finds_a_recording_half_made(tmp_path, monkeypatch):
    database, seen = Database(tmp_path), []
    connection = sqlite3.connect(tmp_path / FILE_NAME)
    connection.set_trace_callback(lambda _: seen.append(database.exists))
    with monkeypatch.context() as patched:
        patched.setattr(database, "_open", lambda: connection)
        database.create()
    assert set(seen) == {False}
    with closing(database):
        assert database.query("PRAGMA auto_vacuum") == [(1,)]


def test_a_recording_that_was_deleted_is_begun_again(scripted):
    scripted.submit(1)
    scripted.record()
    shutil.rmtree(scripted.folder)
    scripted.record()
    assert len(scripted.at().snapshot().jobs) == 1


def churn(pool, minutes):
    for _ in range(minutes):
        cluster = pool.now // 60 % 10**6
        pool.submit(cluster, f'Notes = "{noise(cluster, 9000)}"', count=2)
        pool.finish(cluster, 0)
        for old in [each for each in pool.whole if 1 < each.cluster < cluster - 1]:
            pool.finish(*old[:2])
        last = pool.record()
    return last


def assert_every_moment_opens(pool):
    for moment in pool.recording.moments():
        past = pool.at(moment.time)
        assert past.snapshot().jobs and past.history().jobs


def test_keep_drops_the_oldest_and_nothing_newer(scripted):
    scripted.submit(1, wants="false")
    scripted.restart_recorder(keep=1200)
    last = churn(scripted, 60)
    first = scripted.recording.span[0]
    assert 1200 <= last - first <= 1200 + 180
    assert_every_moment_opens(scripted)
    assert scripted.at().finished_jobs(0).complete_since == first
    [wait] = scripted.recording.waits(scripted.whole[1, 0, ""], last)
    assert (wait.start, wait.end) == (first, last)


def test_the_cap_on_size_holds(scripted):
    scripted.restart_recorder(max_bytes=MB)
    sizes = [churn(scripted, 1) and size_of(scripted) for _ in range(80)]
    assert MB * 0.7 < sizes[-1] <= max(sizes) <= MB
    assert_every_moment_opens(scripted)


def test_a_first_reading_that_passes_the_cap_does_not_stop_the_recorder(scripted):
    chance = random.Random(1)
    for cluster in range(1, 30):
        scripted.submit(cluster, f'Notes = "{chance.randbytes(50_000).hex()}"')
        scripted.finish(cluster)
    scripted.restart_recorder(max_bytes=MB)
    times = [scripted.record() for _ in range(3)]
    assert scripted.recording.span == (times[1], times[2])
    assert size_of(scripted) < MB


def test_a_finished_job_that_was_dropped_does_not_come_back(scripted):
    scripted.restart_recorder(keep=600)
    scripted.record()
    finish(scripted, [1])
    for _ in range(30):
        scripted.record()
    assert recorded_history(scripted) == []


def test_a_later_recorder_keeps_as_much_as_the_recording_was_made_for(scripted):
    scripted.restart_recorder(keep=30 * 86400)
    first = scripted.record(then=86400)
    for is_incidental in (True, False, True):
        scripted.restart_recorder(is_incidental=is_incidental)
        for _ in range(4):
            scripted.record(then=86400)
    assert scripted.recording.span[0] == first


def test_a_full_disk_loses_nothing_that_was_read_and_spares_the_pool(scripted):
    scripted.submit(1)
    first = scripted.record()
    database = scripted.recorder.open().store.database
    database.query("PRAGMA max_page_count = 1")
    scripted.submit(2, f'Notes = "{noise(1)}"')
    with pytest.raises(Refused, match="disk is full"):
        scripted.record()
    read, scripted.now = scripted.whole_ads_read, scripted.now + 600
    scripted.recorder.record_or_note()
    assert ("disk is full" in scripted.recorder.problem, scripted.whole_ads_read) == (True, read)
    assert scripted.at().info.as_of == first
    database.query("PRAGMA max_page_count = 1000000")
    scripted.recorder.record_or_note()
    moments = scripted.recording.moments()
    assert [(m.figures.idle, m.is_after_gap) for m in moments] == [(1, 0), (2, 0), (2, 1)]
    assert scripted.recorder.problem == ""


def test_the_last_of_a_disk_is_left_to_the_schedd(scripted, monkeypatch):
    usage = shutil.disk_usage("/")._replace(total=10**12, free=10**8)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(Refused, match="nearly full"):
        scripted.record()


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda path: path.unlink(), "there is no recording in"),
        (lambda path: path.write_text("not a database " * 99), "file is not a database"),
        (lambda path: sqlite3.connect(path).execute("PRAGMA user_version = 2"), "has format 2"),
        (
            lambda path: sqlite3.connect(path).executescript("UPDATE moments SET changes = x'01'"),
            "cannot read the recording",
        ),
    ],
)
def test_a_file_that_cannot_be_read_is_named(scripted, cli, damage, said):
    scripted.record()
    damage(scripted.folder / FILE_NAME)
    ran = cli("--recording", scripted.folder, "queue")
    assert (ran.status in (1, 2), said in ran.err, str(scripted.folder) in ran.err) == (1, 1, 1)


def recorded_history(pool):
    return sorted(job.id.cluster for job in pool.at().history(limit=10**6).jobs)


def finish(pool, clusters):
    for cluster in clusters:
        pool.submit(cluster)
        pool.finish(cluster)


def test_the_history_is_read_from_where_it_stopped_and_outlasts_the_schedds(scripted):
    finish(scripted, range(1, 51))
    scripted.record()
    for cluster in range(51, 61):
        finish(scripted, [cluster])
        del scripted.finished[5:]
        if cluster == 55:
            scripted.restart_recorder()
        scripted.record()
    assert recorded_history(scripted) == list(range(1, 61))
    assert scripted.records_read == 50 + 2 * 10
    finished = scripted.at().finished_jobs(0)
    assert (len([*finished.rows]), finished.complete_since) == (60, scripted.recording.span[0])


def test_records_that_the_schedd_dropped_unread_are_known_to_be_missing(scripted):
    finish(scripted, range(1, 4))
    scripted.record(then=3600)
    finish(scripted, range(4, 9))
    del scripted.finished[2:]
    last = scripted.record()
    assert recorded_history(scripted) == [1, 2, 3, 7, 8]
    assert scripted.at().finished_jobs(0).complete_since == last


def test_nothing_is_missing_from_a_history_that_was_empty(scripted):
    first = scripted.record(then=3600)
    finish(scripted, [1, 2])
    scripted.record()
    assert scripted.at().finished_jobs(0).complete_since == first


def test_a_job_that_lingered_in_the_queue_hides_no_other(scripted):
    finish(scripted, [1, 2])
    scripted.submit(3)
    scripted.change(3, JobStatus=4)
    for _ in range(2):
        scripted.record(then=3600)
    finish(scripted, [4])
    scripted.finished.insert(0, scripted.vanish(3))
    scripted.record()
    assert recorded_history(scripted) == [1, 2, 3, 4]


def test_a_flood_of_records_is_kept_though_not_whole(scripted, monkeypatch, cli):
    monkeypatch.setattr(job_reader, "_WHOLE_RECORDS", 3)
    scripted.record()
    scripted.submit(1, "Base = 100; RequestMemory = Base * 2; RequestDisk = Base")
    scripted.finish(1)
    finish(scripted, range(2, 11))
    scripted.record()
    assert recorded_history(scripted) == list(range(1, 11))
    for words in (["history"], ["doctor"], ["usage"], ["timeline", "1.0"], ["why", "1.0"]):
        assert cli("--recording", scripted.folder, *words).status == 0, words
    assert cli("--recording", scripted.folder, "history", "1", "-af", "Out").status == 1


def test_a_past_moment_has_only_the_jobs_that_had_finished(scripted, cli):
    times = [finish(scripted, [cluster]) or scripted.record() for cluster in (1, 2, 3)]
    past = ("--recording", scripted.folder, "history", "-af", "ClusterId")
    assert cli(*past, "--as-of", times[1]).out.split() == ["2", "1"]
    assert cli(*past, "--since", "90s").out.split() == ["3", "2"]
    assert cli(*past, "--since", times[1], "--until", times[1]).out.split() == ["2"]
