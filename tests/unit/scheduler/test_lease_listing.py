from scheduler_core.diagnosis.analysis.liveness import Liveness
from scheduler_core.model import Job, Snapshot
from scheduler_core.scheduler import events


def listed(sim):
    snapshot = Snapshot(jobs=tuple(map(Job.of, sim.queue().values())), now=sim.now.wall)
    return [(each.slot, each.state, each.duration) for each in Liveness(snapshot).leases()]


def test_a_local_universe_job_has_a_lease_like_any_other(pool):
    sim = pool()
    job = sim.one(JobUniverse=12)
    assert listed(sim) == [(sim.ad(job).string("RemoteHost"), "healthy", 60)]


def test_a_remote_run_is_listed_with_no_countdown(pool):
    sim, resource = pool(), "ec2 https://ec2.us-east-1.amazonaws.com"
    job = sim.one(JobUniverse=9, GridResource=resource)
    assert listed(sim) == [(resource, "healthy", 0)]
    sim.request(events.RunSilent(sim.ad(job).string("RunId"), "no answer"))
    assert listed(sim) == [(resource, "silent", 0)]
