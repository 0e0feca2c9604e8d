"""A round at a time against a real schedd, with the test in the scheduler's place."""

import pwd
from dataclasses import replace

import pytest

from scheduler_core.backends.htcondor import queue_sync as courier_module
from scheduler_core.backends.htcondor.journal import Trail
from scheduler_core.backends.htcondor.queue_sync import Courier
from scheduler_core.backends.htcondor.tracked_run import Errand
from scheduler_core.classad import ClassAd, Expr, read_ads
from scheduler_core.model import JobId
from scheduler_core.policy.routing import Destination
from scheduler_core.scheduler.commands import Run
from scheduler_core.scheduler.events import RunEnded, RunNoted
from tests.support.real_condor import NEVER_RUNS


class Desk:
    def __init__(self, condor, folder):
        collector = condor.run("condor_config_val", "COLLECTOR_HOST").strip()
        self.courier = Courier(Destination("localhost", collector), "abc", Trail(folder))
        self.reports = []

    def add(self, user="alice", **attributes):
        job = JobId(1, len(self.courier.errands))
        ad = ClassAd({"Cmd": "/bin/true", "Iwd": "/tmp", "Requirements": False, **attributes})
        uid = pwd.getpwnam(user).pw_uid
        run = Run(id=f"abc-{job}-1", job=job, backend="condor", ad=ad, uid=uid)
        errand = Errand(self.courier.destination, self.reports.append, run, asked=1)
        self.courier.errands[run.id] = errand
        return errand

    def save_id(self, errand):
        notes = (r for r in self.reports if isinstance(r, RunNoted) and r.run == errand.run.id)
        ad = errand.run.ad.updated(dict(next(notes).attributes.pairs()))
        errand.run = replace(errand.run, ad=ad)

    def endings(self):
        return [report.ending for report in self.reports if isinstance(report, RunEnded)]


@pytest.fixture
def desk(condor, tmp_path, monkeypatch):
    monkeypatch.setattr(courier_module, "_REST_PER_SECOND", 0)
    return Desk(condor, tmp_path / "trail")


def test_a_job_is_released_only_once_its_id_is_saved_and_never_out_of_turn(desk, condor):
    first, second = desk.add(), desk.add()
    desk.courier.make_round()
    desk.save_id(second)
    desk.courier.make_round()
    assert list(condor.queue().values()) == ["5", "5"]
    desk.save_id(first)
    desk.courier.make_round()
    assert list(condor.queue().values()) == ["1", "1"]


def test_an_ending_is_told_again_and_the_job_stays_until_it_is_forgotten(desk, condor):
    errand = desk.add()
    desk.courier.make_round()
    desk.save_id(errand)
    desk.courier.make_round()
    condor.run("condor_hold", "-all", "-reason", "the disk is full")
    desk.courier.make_round()
    errand.asked += 1
    desk.courier.make_round()
    assert [ending.reason.startswith("the disk is full") for ending in desk.endings()] == [True] * 2
    assert list(condor.queue().values()) == ["5"]
    desk.courier.errands.clear()
    desk.courier.make_round()
    assert set(condor.queue().values()) <= {"3"}


def test_the_jobs_of_other_pools_and_of_no_pool_are_left_alone(desk, condor):
    condor.submit()
    uid = pwd.getpwnam("alice").pw_uid
    condor.submit(f'{NEVER_RUNS}+CondorTuiPool = "xyz"\n+CondorTuiUid = {uid}')
    desk.courier.uids.add(uid)
    desk.courier.make_round()
    assert list(condor.queue().values()) == ["1", "1"]


def test_text_arrives_as_it_is(desk, condor):
    texts = ["$(ProcId) $ENV(PATH) $Fn(x) $ $$ #", 'a "b" c:\\d\\', "queue 5, é", "$$(Name)", ""]
    for text in texts:
        desk.add(Note=text)
    desk.courier.make_round()
    ads = read_ads(condor.run("condor_q", "-allusers", "-json"), "condor_q").ads
    assert [ad.value("Note") for ad in ads] == texts


def test_variables_of_many_lines_are_left_out_of_the_environment(desk, condor):
    desk.add(Environment="A=1 'FUNCTION=() {\n}' 'B=x y'")
    desk.courier.make_round()
    assert condor.run("condor_q", "-allusers", "-af", "Environment").strip() == "A=1 B=x' 'y"


def test_requests_are_worked_out_from_what_only_our_ad_knows(desk, condor):
    desk.add(RequestMemory=Expr("100 * (1 + NumJobStarts)"), NumJobStarts=2, TransferOutput="")
    desk.courier.make_round()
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
    desk, condor, user, attributes, said
):
    desk.add(user, **attributes)
    desk.courier.make_round()
    (ending,) = desk.endings()
    assert said in ending.reason
    assert not condor.queue()
