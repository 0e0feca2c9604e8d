"""Routes in the state machine, in virtual time."""

from dataclasses import replace

import pytest

from scheduler_core.classad import ClassAd, Expr
from scheduler_core.files.pool_toml.file import parse_pool_config
from scheduler_core.files.toml.fields import TomlFileError
from scheduler_core.model import Edit, JobStatus
from scheduler_core.scheduler import commands, events
from tests.support import simulated_pool
from tests.support.simulated_pool import SimulatedPool, machine

NAMED = {"JobUniverse": 9, "GridResource": "condor AP.test cm.test"}


def route(more="", name="big", schedd="ap.test"):
    return f'[[route]]\nname = "{name}"\nschedd = "{schedd}"\npool = "cm.test"\n{more}\n'


class Queued(SimulatedPool):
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
    host = replace(simulated_pool.HOST, backends=frozenset({"local", "condor"}))
    monkeypatch.setattr(simulated_pool, "HOST", host)


def test_the_first_route_that_holds_takes_a_job_and_the_rest_run_here():
    gpus = route("when = 'RequestGPUs > 0'", "gpus", "gpu.test")
    sim = Queued(machine() + gpus + route("when = 'RequestCpus > 2'"))
    both, wide, small = sim.one(RequestGPUs=1, RequestCpus=8), sim.one(RequestCpus=8), sim.one()
    assert sim.ad(both).string("GridResource") == "condor gpu.test cm.test"
    assert sim.ad(wide).string("HandOffRoute") == "big"
    assert [run.job for run in sim.asked(commands.StartRun)] == [both, wide]
    assert sim.status(small) is JobStatus.RUNNING


def test_the_cap_counts_jobs_that_name_the_schedd_themselves():
    sim = Queued(route("when = 'true'\nmax_in_flight = 2"))
    jobs = [sim.one(), sim.one(**NAMED), sim.one(**NAMED)]
    assert [sim.wait(job) for job in jobs] == ["remote", "remote", "route"]
    sim.request(events.RunEnded(sim.asked(commands.StartRun)[0].id, events.Exited()))
    assert [run.job for run in sim.asked(commands.StartRun)] == jobs


def test_a_shared_pool_hands_jobs_only_to_listed_schedds():
    sim = Queued("[pool]\nshared = true\n" + route("max_in_flight = 0"))
    refusal = sim.try_submit(JobUniverse=9, GridResource="condor other.test cm.test")
    assert "only condor ap.test cm.test" in refusal.message
    job = sim.one(**NAMED)
    sim.reload("[pool]\nshared = true")
    assert "No route" in sim.ad(job).string("WaitReason")
    assert not sim.remote


def test_waiting_jobs_follow_their_route_to_another_schedd():
    sim = Queued(route("when = 'true'\nmax_in_flight = 0"))
    sim.one()
    sim.reload(route(schedd="new.test"))
    (run,) = sim.asked(commands.StartRun)
    assert run.ad.string("GridResource") == "condor new.test cm.test"


def test_jobs_go_only_in_opening_hours_and_those_not_begun_come_back_at_the_close():
    sim = Queued(route("when = 'true'\nhours = '13:00-14:00'"))
    jobs = sim.submit(count=2)
    assert (sim.wait(jobs[0]), sim.remote) == ("hours", [])
    sim.advance(3600)
    begun, waiting = sim.asked(commands.StartRun)
    sim.request(events.RunStarted(begun.id))
    sim.advance(3600)
    assert [run.id for run in sim.asked(commands.SignalRun)] == [waiting.id]
    assert not sim.asked(commands.KillRun)


def test_the_backend_hears_of_a_remote_id_once_it_is_saved_and_never_of_an_old_one():
    sim = Queued(route("when = 'true'"))
    sim.one()
    (run,) = sim.asked(commands.StartRun)
    sim.request(events.RunNoted(run.id, ClassAd({"GridJobId": "condor ap.test cm.test 7.0"})))
    assert "GridJobId" in sim.asked(commands.AdoptRun)[0].ad
    sim.request(events.RunEnded(run.id, events.Stopped()))
    sim.advance(2)
    assert "GridJobId" not in sim.asked(commands.StartRun)[1].ad


def test_time_in_the_remote_queue_is_not_running_time():
    sim = Queued(route("when = 'true'"))
    job = sim.one(AllowedJobDuration=60)
    (run,) = sim.asked(commands.StartRun)
    sim.advance(500)
    assert sim.status(job) is JobStatus.IDLE
    for report in (events.RunWaiting(run.id, "evicted"), events.RunEnded(run.id, events.Exited())):
        sim.request(events.RunStarted(run.id))
        sim.advance(20)
        sim.request(report)
        sim.advance(500)
    ad = sim.ad(job)
    assert sim.status(job) is JobStatus.COMPLETED
    assert (ad.number("RemoteWallClockTime"), ad.integer("NumJobStarts")) == (40, 2)


@pytest.mark.parametrize(("name", "recalls"), [("RequestMemory", 1), ("JobPrio", 0)])
def test_an_edit_that_the_schedd_should_see_takes_a_waiting_job_back(name, recalls):
    sim = Queued(route("when = 'true'"))
    sim.act(Edit(name, Expr("500")), sim.one())
    assert len(sim.asked(commands.SignalRun)) == recalls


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
    sim = Queued(route("when = 'true'\nmax_in_flight = 0"))
    for priority in (3, 9, 1, 5):
        sim.one(JobPrio=priority)
    sim.reload(route())
    sim.store = dict(sorted(sim.store.items()))
    sim.restart()
    assert [run.ad.integer("JobPrio") for run in sim.asked(commands.StartRun)] == [9, 5, 3, 1] * 2
