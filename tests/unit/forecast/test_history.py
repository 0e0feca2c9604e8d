"""What a forecast and a replay take from a live pool's history, and from its recording."""

import math

import pytest
from pytest import approx

from scheduler_core.forecast.forecaster import Forecaster
from scheduler_core.forecast.history import PoolHistory
from scheduler_core.forecast.replay.run import replay
from scheduler_core.pools.pool import EVERY_JOB
from scheduler_core.recording.writing import job_reader
from tests.support import ads
from tests.support.finished_jobs import HOUR, NOW, finished
from tests.support.timed_pool import machine, of


def finish(pool, cluster, count=1, *, submitted=None, extra=""):
    """Jobs of an hour, which ended just now."""
    own = f"{of('amy')}; CpusProvisioned = 1; QDate = {submitted or pool.now - HOUR}; {extra}"
    for proc in range(count):
        pool.finished.insert(0, finished(cluster, proc, start=pool.now - HOUR, extra=own))


def set_machines(pool, *names):
    pool.machines = [slot for name in names for slot in machine(name)[0]]


def test_a_second_reading_takes_only_what_is_new(scripted):
    for cluster in range(1, 30):
        scripted.now += HOUR
        finish(scripted, cluster)
    history = PoolHistory(scripted, None, 0, EVERY_JOB)
    history.read()
    scripted.now, scripted.records_read = scripted.now + HOUR, 0
    finish(scripted, 30)
    history.read()
    assert [each.job.id.cluster for each in history.jobs] == list(range(30, 0, -1))
    assert scripted.records_read == 2


def test_what_a_finished_jobs_requirements_read_is_fetched(scripted):
    wants = 'Requirements = TARGET.Machine == Wanted; Wanted = Usual; Usual = "n1"'
    finish(scripted, 1, extra=wants)
    set_machines(scripted, "n1")
    assert replay(scripted, 0, math.inf, {}).unchanged[0].jobs == 1


def test_a_recording_supplies_the_run_times_that_the_schedd_has_forgotten(scripted):
    set_machines(scripted, "n1")
    finish(scripted, 1, 6)
    scripted.record()
    scripted.finished.clear()
    scripted.submit(2, of("amy"), count=2)
    scripted.record(0)

    def last_start(pool, recording):
        found = Forecaster(pool, recording).forecast()
        return found.of(found.idle[-1]).start

    assert last_start(scripted, None) is None
    for pool in (scripted, scripted.at()):
        assert last_start(pool, scripted.recording).p50 == approx(scripted.now + HOUR, abs=180)


@pytest.mark.parametrize("whole_records", [5000, 1])
def test_a_replay_has_the_recordings_machines_as_they_came_and_went(
    scripted, monkeypatch, whole_records
):
    monkeypatch.setattr(job_reader, "_WHOLE_RECORDS", whole_records)
    scripted.parts["settings"] |= {"NEGOTIATOR_INTERVAL": "60", "CLAIM_WORKLIFE": "0"}
    scripted.parts["schedds"] = (ads.ad('Name = "ap"'),)
    set_machines(scripted, "n1")
    for minutes in range(0, 200, 2):
        if minutes == 30:
            set_machines(scripted, "n1", "n2", "n3")
        if minutes in (62, 92):
            finish(scripted, minutes, 1 if minutes == 62 else 2, submitted=NOW + 60)
        scripted.record(120)
    set_machines(scripted, "n9")
    scripted.parts["settings"] = scripted.parts["settings"] | {"CLAIM_WORKLIFE": "7"}
    assert replay(scripted, NOW, math.inf, {}).unchanged[0].median_wait == approx(HOUR, abs=200)
    for pool in (scripted, scripted.at()):
        report = replay(pool, NOW, math.inf, {}, scripted.recording)
        assert report.actual[0].median_wait == 31 * 60
        assert report.unchanged[0].median_wait == approx(30 * 60, abs=120)
        assert ("CLAIM_WORKLIFE" in " ".join(report.notes)) == (pool is scripted)
