import pytest

from scheduler_core.classad import ClassAd, parse
from scheduler_core.model import Edit, Hold, Outcome, Release, Remove, SetPriority, Vacate
from scheduler_core.policy.protected_attributes import RESERVED
from scheduler_core.scheduler import events
from scheduler_core.scheduler.events import Caller
from tests.support.simulated_pool import machine, user

SHARED = machine() + '[pool]\nshared = true\nadmins = ["carol"]'


@pytest.mark.parametrize(
    "action", [Hold(), Remove(), Vacate(), SetPriority(1), Edit("A", parse("1"))]
)
def test_only_the_owner_and_admins_act_on_a_job(pool, action):
    sim = pool(SHARED)
    own, others = sim.submit("alice", 2)
    assert sim.act(action, own, by=user("bob")) == [Outcome.DENIED]
    assert sim.act(action, own, by=user("alice")) == [Outcome.DONE]
    assert sim.act(action, others, by=user("carol")) == [Outcome.DONE]


def test_only_admins_drain(pool):
    sim = pool(SHARED)
    assert [sim.drain(by=user(name)) for name in ("alice", "carol")] == ["denied", "done"]


def test_root_runs_no_jobs_in_shared_mode(pool):
    assert pool(SHARED).try_submit(Caller("root", 0, is_admin=True)).is_denied


def test_a_submit_cannot_set_what_the_scheduler_keeps(pool):
    sim = pool(SHARED)
    forged = ClassAd({"Cmd": "/bin/job", **dict.fromkeys(map(str.upper, RESERVED), "forged")})
    (job,) = sim.request(events.Submit(user("bob"), [events.NewCluster(forged, [forged])])).ids
    assert "forged" not in repr(sim.ad(job))
    assert sim.ad(job).string("Owner") == "bob"


def test_everything_that_the_scheduler_writes_is_beyond_an_edit(pool):
    sim = pool(machine(more="gpus = 1\nsuspend = 'TotalJobRunTime == 4'"))
    job = sim.one(Seconds=9, RequestGPUs=1, CronMinute="*", OnExitRemove=False)
    submitted, written = set(sim.ad(job)), set()
    for action in (None, Vacate(), Hold(), None, Release(), Remove()):
        sim.advance(65)
        sim.act(action, job) if action else None
        written |= set(sim.ad(job))
    allowed = {name for name in written - submitted if name.lower() not in RESERVED}
    assert allowed == {"ImageSize", "JobLeaseDuration"}
    assert {"TotalSuspensions", "NumMissedRuns", "ExitCode"} <= written


def test_a_running_jobs_requests_cannot_be_edited(pool):
    sim = pool(SHARED)
    job, more = sim.one(), Edit("RequestMemory", parse("4096"))
    assert sim.act(more, job, by=user("alice")) == [Outcome.DENIED]
    sim.act(Hold(), job)
    assert sim.act(more, job, by=user("alice")) == [Outcome.DONE]


def test_others_never_see_an_environment(pool):
    sim = pool(SHARED)
    _, edited = sim.submit(count=2, Environment="KEY=secret")
    sim.act(Edit("environment", parse('"KEY=secret2"')), edited)

    def seen_by(name):
        views = list(sim.scheduler.jobs(user(name)))
        ads = [sim.scheduler.redacted(user(name), ad) for ad in sim.queue().values()]
        return repr(views).count("secret") > 0, repr(ads).count("secret") > 0

    assert [seen_by(name) for name in ("alice", "bob", "carol")] == [(1, 1), (0, 0), (1, 1)]
    assert "secret" not in repr(sim.slots())
