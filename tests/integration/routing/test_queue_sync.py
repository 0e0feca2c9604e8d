"""A round at a time against a real schedd, with the test in the scheduler's place."""

import pwd
from dataclasses import replace

import pytest

from scheduler_core.backends.htcondor import queue_sync as queue_sync_module
from scheduler_core.backends.htcondor import remote_queue
from scheduler_core.backends.htcondor.journal import ScheddJournal
from scheduler_core.backends.htcondor.queue_sync import QueueSync
from scheduler_core.backends.htcondor.tracked_run import TrackedRun
from scheduler_core.classad import ClassAd, Expr, read_ads
from scheduler_core.files.pool_toml.model import PoolConfig, RouteConfig
from scheduler_core.model import JobId
from scheduler_core.policy.routing import RouteTarget
from scheduler_core.scheduler.commands import Run
from scheduler_core.scheduler.events import RunEnded, RunNoted, Stopped
from tests.support.real_condor import NEVER_RUNS
from tests.support.waiting import wait_until


class SyncHarness:
    def __init__(self, condor, folder):
        collector = condor.run("condor_config_val", "COLLECTOR_HOST").strip()
        self.queue_sync = QueueSync(
            RouteTarget("localhost", collector), "abc", ScheddJournal(folder)
        )
        self.reports = []

    def add(self, user="alice", **attributes):
        job = JobId(1, len(self.queue_sync.tracked_runs))
        ad = ClassAd({"Cmd": "/bin/true", "Iwd": "/tmp", "Requirements": False, **attributes})
        uid = pwd.getpwnam(user).pw_uid
        run = Run(id=f"abc-{job}-1", job=job, backend="condor", ad=ad, uid=uid)
        tracked_run = TrackedRun(self.queue_sync.destination, self.reports.append, run, asked=1)
        self.queue_sync.tracked_runs[run.id] = tracked_run
        return tracked_run

    def add_spooled(self):
        where = self.queue_sync.destination
        route = RouteConfig(name="main", schedd=where.schedd, pool=where.pool, spool=True)
        self.queue_sync.configure(PoolConfig(routes={"main": route}))
        return self.add(GridResource=str(where))

    def save_id(self, tracked_run):
        notes = (r for r in self.reports if isinstance(r, RunNoted) and r.run == tracked_run.run.id)
        ad = tracked_run.run.ad.updated(dict(next(notes).attributes.pairs()))
        tracked_run.run = replace(tracked_run.run, ad=ad)

    def endings(self):
        return [report.ending for report in self.reports if isinstance(report, RunEnded)]


@pytest.fixture
def harness(condor, tmp_path, monkeypatch):
    monkeypatch.setattr(queue_sync_module, "_REST_PER_SECOND", 0)
    return SyncHarness(condor, tmp_path / "trail")


def test_a_job_is_released_only_once_its_id_is_saved_and_never_out_of_turn(harness, condor):
    first, second = harness.add(), harness.add()
    harness.queue_sync.make_round()
    harness.save_id(second)
    harness.queue_sync.make_round()
    assert list(condor.queue().values()) == ["5", "5"]
    harness.save_id(first)
    harness.queue_sync.make_round()
    assert list(condor.queue().values()) == ["1", "1"]


def test_an_ending_is_told_again_and_the_job_stays_until_it_is_forgotten(harness, condor):
    tracked_run = harness.add()
    harness.queue_sync.make_round()
    harness.save_id(tracked_run)
    harness.queue_sync.make_round()
    condor.run("condor_hold", "-all", "-reason", "the disk is full")
    harness.queue_sync.make_round()
    tracked_run.asked += 1
    harness.queue_sync.make_round()
    assert [ending.reason.startswith("the disk is full") for ending in harness.endings()] == [
        True
    ] * 2
    assert list(condor.queue().values()) == ["5"]
    harness.queue_sync.tracked_runs.clear()
    harness.queue_sync.make_round()
    assert set(condor.queue().values()) <= {"3"}


def test_the_jobs_of_other_pools_and_of_no_pool_are_left_alone(harness, condor):
    condor.submit()
    uid = pwd.getpwnam("alice").pw_uid
    condor.submit(f'{NEVER_RUNS}+CondorTuiPool = "xyz"\n+CondorTuiUid = {uid}')
    harness.queue_sync.uids.add(uid)
    harness.queue_sync.make_round()
    assert list(condor.queue().values()) == ["1", "1"]


def test_text_arrives_as_it_is(harness, condor):
    texts = ["$(ProcId) $ENV(PATH) $Fn(x) $ $$ #", 'a "b" c:\\d\\', "queue 5, é", "$$(Name)", ""]
    for text in texts:
        harness.add(Note=text)
    harness.queue_sync.make_round()
    ads = read_ads(condor.run("condor_q", "-allusers", "-json"), "condor_q").ads
    assert [ad.value("Note") for ad in ads] == texts


def test_variables_of_many_lines_are_left_out_of_the_environment(harness, condor):
    harness.add(Environment="A=1 'FUNCTION=() {\n}' 'B=x y'")
    harness.queue_sync.make_round()
    assert condor.run("condor_q", "-allusers", "-af", "Environment").strip() == "A=1 B=x' 'y"


def test_requests_are_worked_out_from_what_only_our_ad_knows(harness, condor):
    harness.add(RequestMemory=Expr("100 * (1 + NumJobStarts)"), NumJobStarts=2, TransferOutput="")
    harness.queue_sync.make_round()
    said = condor.run("condor_q", "-allusers", "-af:r", "RequestMemory", "TransferOutput")
    assert said.split() == ["300", '""']


@pytest.mark.parametrize(
    ("user", "attributes", "said"),
    [
        ("alice", {"Note": "a\nqueue 5"}, "its Note has '\\n'"),
        ("alice", {"Iwd": "/no/such/folder"}, "/no/such/folder"),
        ("root", {}, "root"),
    ],
)
def test_a_job_that_cannot_be_handed_over_is_held_with_the_cause(
    harness, condor, user, attributes, said
):
    harness.add(user, **attributes)
    harness.queue_sync.make_round()
    (ending,) = harness.endings()
    assert said in ending.reason
    assert not condor.queue()


def test_an_upload_that_is_too_slow_holds_the_job(harness, monkeypatch):
    monkeypatch.setattr(remote_queue, "_TRANSFER_SECONDS", 0)
    harness.add_spooled()
    harness.queue_sync.make_round()
    (ending,) = wait_until(harness.endings, "the run to end")
    assert "took more than 0 s to copy" in ending.reason


@pytest.mark.each_release
def test_a_spooled_job_stays_held_if_the_schedd_restarts_and_is_then_replaced(
    start_condor, tmp_path, monkeypatch
):
    condor = start_condor("MASTER_BACKOFF_CONSTANT = 1")
    monkeypatch.setattr(queue_sync_module, "_SECONDS_TO_CONFIRM_UPLOAD", 0)
    harness = SyncHarness(condor, tmp_path)
    tracked_run = harness.add_spooled()
    harness.queue_sync.make_round()
    wait_until(lambda: condor.queue("LastHoldReasonCode") == {"1.0": "16"}, "the upload")
    schedd = condor.daemon("schedd")
    schedd.kill()
    wait_until(lambda: condor.daemon("schedd") not in (None, schedd), "another schedd")
    wait_until(lambda: "1.0" in condor.run("condor_q", "-allusers", check=False), "its queue")
    harness.save_id(tracked_run)
    wait_until(lambda: harness.queue_sync.make_round() and harness.endings(), "the run to end")
    assert [type(ending) for ending in harness.endings()] == [Stopped]
    assert condor.queue() == {"1.0": "5"}
