import pytest

from scheduler_core.classad import ClassAd, parse
from scheduler_core.model import Edit, Hold, Outcome, Release, Remove, SetPriority, Vacate
from scheduler_core.policy.protected_attributes import RESERVED
from scheduler_core.scheduler import events
from scheduler_core.scheduler.events import Caller
from tests.support.scheduler_lab import machine, user

SHARED = machine() + '[pool]\nshared = true\nadmins = ["carol"]'


@pytest.mark.parametrize(
    "action", [Hold(), Remove(), Vacate(), SetPriority(1), Edit("A", parse("1"))]
)
def test_only_the_owner_and_admins_act_on_a_job(pool, action):
    lab = pool(SHARED)
    own, others = lab.submit("alice", 2)
    assert lab.act(action, own, by=user("bob")) == [Outcome.DENIED]
    assert lab.act(action, own, by=user("alice")) == [Outcome.DONE]
    assert lab.act(action, others, by=user("carol")) == [Outcome.DONE]


def test_only_admins_drain(pool):
    lab = pool(SHARED)
    assert [lab.drain(by=user(name)) for name in ("alice", "carol")] == ["denied", "done"]


def test_root_runs_no_jobs_in_shared_mode(pool):
    assert pool(SHARED).try_submit(Caller("root", 0, is_admin=True)).is_denied


def test_a_submit_cannot_set_what_the_scheduler_keeps(pool):
    lab = pool(SHARED)
    forged = ClassAd({"Cmd": "/bin/job", **dict.fromkeys(map(str.upper, RESERVED), "forged")})
    (job,) = lab.request(events.Submit(user("bob"), [events.NewCluster(forged, [forged])])).ids
    assert "forged" not in repr(lab.ad(job))
    assert lab.ad(job).string("Owner") == "bob"


def test_everything_that_the_scheduler_writes_is_beyond_an_edit(pool):
    lab = pool(machine(more="gpus = 1\nsuspend = 'TotalJobRunTime == 4'"))
    job = lab.one(Seconds=9, RequestGPUs=1, CronMinute="*", OnExitRemove=False)
    submitted, written = set(lab.ad(job)), set()
    for action in (None, Vacate(), Hold(), None, Release(), Remove()):
        lab.advance(65)
        lab.act(action, job) if action else None
        written |= set(lab.ad(job))
    allowed = {name for name in written - submitted if name.lower() not in RESERVED}
    assert allowed == {"ImageSize", "JobLeaseDuration"}
    assert {"TotalSuspensions", "NumMissedRuns", "ExitCode"} <= written


def test_a_running_jobs_requests_cannot_be_edited(pool):
    lab = pool(SHARED)
    job, more = lab.one(), Edit("RequestMemory", parse("4096"))
    assert lab.act(more, job, by=user("alice")) == [Outcome.DENIED]
    lab.act(Hold(), job)
    assert lab.act(more, job, by=user("alice")) == [Outcome.DONE]


def test_others_never_see_an_environment(pool):
    lab = pool(SHARED)
    _, edited = lab.submit(count=2, Environment="KEY=secret")
    lab.act(Edit("environment", parse('"KEY=secret2"')), edited)

    def seen_by(name):
        views = list(lab.scheduler.jobs(user(name)))
        ads = [lab.scheduler.redacted(user(name), ad) for ad in lab.queue().values()]
        return repr(views).count("secret") > 0, repr(ads).count("secret") > 0

    assert [seen_by(name) for name in ("alice", "bob", "carol")] == [(1, 1), (0, 0), (1, 1)]
    assert "secret" not in repr(lab.slots())
