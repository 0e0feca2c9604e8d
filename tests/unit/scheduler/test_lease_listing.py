from scheduler_core.diagnosis.analysis.liveness import Liveness
from scheduler_core.model import Job, Snapshot
from scheduler_core.scheduler import events


def listed(lab):
    snapshot = Snapshot(jobs=tuple(map(Job.of, lab.queue().values())), now=lab.now.wall)
    return [(each.slot, each.state, each.duration) for each in Liveness(snapshot).leases()]


def test_a_local_universe_job_has_a_lease_like_any_other(pool):
    lab = pool()
    job = lab.one(JobUniverse=12)
    assert listed(lab) == [(lab.ad(job).string("RemoteHost"), "healthy", 60)]


def test_a_remote_run_is_listed_with_no_countdown(pool):
    lab, resource = pool(), "ec2 https://ec2.us-east-1.amazonaws.com"
    job = lab.one(JobUniverse=9, GridResource=resource)
    assert listed(lab) == [(resource, "healthy", 0)]
    lab.request(events.RunSilent(lab.ad(job).string("RunId"), "no answer"))
    assert listed(lab) == [(resource, "silent", 0)]
