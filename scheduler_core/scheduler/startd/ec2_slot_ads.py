"""EC2 instances, shown as slots that are claimed by their job and can match no other."""

from scheduler_core.classad import ClassAd, Storable
from scheduler_core.scheduler.state.jobs import LiveRun
from scheduler_core.scheduler.state.state import State

_COPIED_FROM_JOB = (
    "GridResource", "GridJobStatus", "EC2InstanceName", "EC2InstanceAddress", "EC2InstanceType",
    "EC2RemoteVirtualMachineName", "EC2AmiID", "GlobalJobId",
)  # fmt: skip


def instance_ads(state: State) -> list[ClassAd]:
    remote = (run for run in state.runs.values() if not run.grant.machine)
    return [
        _instance_ad(state, run)
        for run in remote
        if run.job.ad.string("EC2InstanceName") and run.job.ad.string("RemoteHost")
    ]


def _instance_ad(state: State, run: LiveRun) -> ClassAd:
    job, user = run.job.ad, f"{run.job.account.user}@{state.host.name}"
    name = job.string("RemoteHost")
    values: dict[str, Storable] = {
        "MyType": "Machine",
        "Name": name,
        "Machine": name.partition("@")[2],
        "State": "Preempting" if run.is_stopping else "Claimed",
        "Activity": run.activity.value,
        "EnteredCurrentState": int(run.entered_state),
        "EnteredCurrentActivity": int(run.entered_activity),
        "Requirements": False,
        "JobId": str(run.job.id),
        "RemoteOwner": user,
        "RemoteUser": user,
        **{each: job.string(each) for each in _COPIED_FROM_JOB if job.string(each)},
    }
    if started := job.integer("JobCurrentStartDate"):
        values |= {"JobStart": started, "TotalJobRunTime": max(0, state.second - started)}
    if run.problem:
        values["LeaseProblem"] = run.problem
    return ClassAd(values)
