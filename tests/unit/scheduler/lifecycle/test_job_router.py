"""Routes in the state machine, in virtual time."""

from dataclasses import replace

import pytest

from scheduler_core.classad import ClassAd, Expr
from scheduler_core.files.pool_toml.file import parse_pool_config
from scheduler_core.files.toml.fields import TomlFileError
from scheduler_core.model import Edit, JobStatus
from scheduler_core.scheduler import commands, events
from tests.support import scheduler_lab
from tests.support.scheduler_lab import Lab, machine

NAMED = {"JobUniverse": 9, "GridResource": "condor AP.test cm.test"}


def route(more="", name="big", schedd="ap.test"):
    return f'[[route]]\nname = "{name}"\nschedd = "{schedd}"\npool = "cm.test"\n{more}\n'


class Queued(Lab):
    """Handed-off runs wait over there, until a test reports otherwise."""

    def __init__(self, config):
        self.remote = []
        super().__init__(config)

    def carry_out(self, command):
        run = getattr(command, "run", None)
        if run and run.backend == "condor":
            self.remote.append(command)
        else:
            super().carry_out(command)

    def asked(self, kind):
        return [command.run for command in self.remote if isinstance(command, kind)]


@pytest.fixture(autouse=True)
def _with_hand_off(monkeypatch):
    host = replace(scheduler_lab.HOST, backends=frozenset({"local", "condor"}))
    monkeypatch.setattr(scheduler_lab, "HOST", host)


def test_the_first_route_that_holds_takes_a_job_and_the_rest_run_here():
    gpus = route("when = 'RequestGPUs > 0'", "gpus", "gpu.test")
    lab = Queued(machine() + gpus + route("when = 'RequestCpus > 2'"))
    both, wide, small = lab.one(RequestGPUs=1, RequestCpus=8), lab.one(RequestCpus=8), lab.one()
    assert lab.ad(both).string("GridResource") == "condor gpu.test cm.test"
    assert lab.ad(wide).string("HandOffRoute") == "big"
    assert [run.job for run in lab.asked(commands.StartRun)] == [both, wide]
    assert lab.status(small) is JobStatus.RUNNING


def test_the_cap_counts_jobs_that_name_the_schedd_themselves():
    lab = Queued(route("when = 'true'\nmax_in_flight = 2"))
    jobs = [lab.one(), lab.one(**NAMED), lab.one(**NAMED)]
    assert [lab.wait(job) for job in jobs] == ["remote", "remote", "route"]
    lab.request(events.RunEnded(lab.asked(commands.StartRun)[0].id, events.Exited()))
    assert [run.job for run in lab.asked(commands.StartRun)] == jobs


def test_a_shared_pool_hands_jobs_only_to_listed_schedds():
    lab = Queued("[pool]\nshared = true\n" + route("max_in_flight = 0"))
    refusal = lab.try_submit(JobUniverse=9, GridResource="condor other.test cm.test")
    assert "only condor ap.test cm.test" in refusal.message
    job = lab.one(**NAMED)
    lab.reload("[pool]\nshared = true")
    assert "No route" in lab.ad(job).string("WaitReason")
    assert not lab.remote


def test_waiting_jobs_follow_their_route_to_another_schedd():
    lab = Queued(route("when = 'true'\nmax_in_flight = 0"))
    lab.one()
    lab.reload(route(schedd="new.test"))
    (run,) = lab.asked(commands.StartRun)
    assert run.ad.string("GridResource") == "condor new.test cm.test"


def test_jobs_go_only_in_opening_hours_and_those_not_begun_come_back_at_the_close():
    lab = Queued(route("when = 'true'\nhours = '13:00-14:00'"))
    jobs = lab.submit(count=2)
    assert (lab.wait(jobs[0]), lab.remote) == ("hours", [])
    lab.advance(3600)
    begun, waiting = lab.asked(commands.StartRun)
    lab.request(events.RunStarted(begun.id))
    lab.advance(3600)
    assert [run.id for run in lab.asked(commands.SignalRun)] == [waiting.id]
    assert not lab.asked(commands.KillRun)


def test_the_backend_hears_of_a_remote_id_once_it_is_saved_and_never_of_an_old_one():
    lab = Queued(route("when = 'true'"))
    lab.one()
    (run,) = lab.asked(commands.StartRun)
    lab.request(events.RunNoted(run.id, ClassAd({"GridJobId": "condor ap.test cm.test 7.0"})))
    assert "GridJobId" in lab.asked(commands.AdoptRun)[0].ad
    lab.request(events.RunEnded(run.id, events.Stopped()))
    lab.advance(2)
    assert "GridJobId" not in lab.asked(commands.StartRun)[1].ad


def test_time_in_the_remote_queue_is_not_running_time():
    lab = Queued(route("when = 'true'"))
    job = lab.one(AllowedJobDuration=60)
    (run,) = lab.asked(commands.StartRun)
    lab.advance(500)
    assert lab.status(job) is JobStatus.IDLE
    for report in (events.RunWaiting(run.id, "evicted"), events.RunEnded(run.id, events.Exited())):
        lab.request(events.RunStarted(run.id))
        lab.advance(20)
        lab.request(report)
        lab.advance(500)
    ad = lab.ad(job)
    assert lab.status(job) is JobStatus.COMPLETED
    assert (ad.number("RemoteWallClockTime"), ad.integer("NumJobStarts")) == (40, 2)


@pytest.mark.parametrize(("name", "recalls"), [("RequestMemory", 1), ("JobPrio", 0)])
def test_an_edit_that_the_schedd_should_see_takes_a_waiting_job_back(name, recalls):
    lab = Queued(route("when = 'true'"))
    lab.act(Edit(name, Expr("500")), lab.one())
    assert len(lab.asked(commands.SignalRun)) == recalls


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('[[route]]\nname = "a"\nschedd = "s"', "route.a.pool: it is missing"),
        (route(schedd="-debug"), "route.big.schedd: expected one name"),
        (route(schedd="a b"), "route.big.schedd: expected one name"),
        (route("when = 'a >'"), "route.big.when"),
    ],
)
def test_a_bad_route_is_refused_by_name(text, complaint):
    with pytest.raises(TomlFileError, match=complaint):
        parse_pool_config(text)


def test_a_restart_repeats_the_starts_in_their_order():
    lab = Queued(route("when = 'true'\nmax_in_flight = 0"))
    for priority in (3, 9, 1, 5):
        lab.one(JobPrio=priority)
    lab.reload(route())
    lab.store = dict(sorted(lab.store.items()))
    lab.restart()
    assert [run.ad.integer("JobPrio") for run in lab.asked(commands.StartRun)] == [9, 5, 3, 1] * 2
