"""The ads that clients see."""

import math
from collections.abc import Collection, Iterator
from typing import NamedTuple

from scheduler_core.classad import ClassAd, Expr, Storable, to_text
from scheduler_core.model import JobId, JobRef
from scheduler_core.policy.fair_share import UsageAccount, weight_of
from scheduler_core.policy.protected_attributes import public_texts, without_private
from scheduler_core.scheduler.events import Caller
from scheduler_core.scheduler.lifecycle.leases import lease_of
from scheduler_core.scheduler.matchmaking.wait_reasons import refresh_waits, wait_of
from scheduler_core.scheduler.state.jobs import Cluster, LiveRun, Phase, QueuedJob
from scheduler_core.scheduler.state.state import State
from scheduler_core.wire.frames import HEARTBEAT_SECONDS

#: HTCondor's priority factor for a user whom the admin has not ranked.
USUAL_FACTOR = 1000.0


class JobView(NamedTuple):
    id: JobId
    #: The cluster's ad, which is one object for all of its jobs.
    common: ClassAd
    #: The text of each attribute that the job adds to `common`.
    own: dict[str, str]

    @property
    def ad(self) -> ClassAd:
        return self.common.updated({name: Expr(text) for name, text in self.own.items()})


def job_views(
    state: State, viewer: Caller, refs: Collection[JobId | JobRef] | None, since: int
) -> Iterator[JobView]:
    refresh_waits(state)
    changed = [
        job
        for job in _named(state, refs)
        if job.revision > since
        or job.run
        or (job.autocluster and job.autocluster.wait_revision > since)
    ]
    return _views(state, viewer, changed)


def may_see_all(state: State, viewer: Caller, owner: str) -> bool:
    return viewer.user == owner or state.is_admin(viewer)


def _named(state: State, refs: Collection[JobId | JobRef] | None) -> Collection[QueuedJob]:
    if refs is None:
        return state.jobs.values()
    local = [ref for ref in refs if not ref.schedd]
    ids = {JobId(ref.cluster, ref.proc) for ref in local if ref.proc is not None}
    if clusters := {ref.cluster for ref in local if ref.proc is None}:
        ids.update(job for job in state.jobs if job.cluster in clusters)
    return [state.jobs[job] for job in sorted(ids) if job in state.jobs]


def _views(state: State, viewer: Caller, jobs: list[QueuedJob]) -> Iterator[JobView]:
    public: dict[Cluster, ClassAd] = {}
    for job in jobs:
        common, own = job.cluster.common, job.own_texts()
        own.update((name, to_text(value)) for name, value in _unsaved_values(state, job).items())
        if not may_see_all(state, viewer, job.account.user):
            if job.cluster not in public:
                public[job.cluster] = without_private(common)
            common = public[job.cluster]
            own = public_texts(own)
        yield JobView(job.id, common, own)


def _unsaved_values(state: State, job: QueuedJob) -> dict[str, Storable]:
    """The attributes that are not saved: those that follow from the id, or hold just now."""
    values = {"ProcId": job.id.proc, **state.global_id(job)}
    if wait := wait_of(state, job):
        values |= {"WaitCode": wait.code, "WaitReason": wait.reason}
        if wait.until is not None:
            values["WaitUntil"] = int(wait.until)
    if job.run and job.run.phase is not Phase.PREPARING:
        values |= _lease(state, job.run)
    return values


def _lease(state: State, run: LiveRun) -> dict[str, Storable]:
    if not run.grant.machine:
        if run.problem:
            return {"LeaseState": "silent", "LeaseProblem": run.problem}
        return {"LeaseState": "healthy"}
    now, lease = state.now, lease_of(state, run)
    machine = state.machines[run.grant.machine]
    # Just after a start, a worker that has not reported yet does not count as lost.
    is_silent = run.is_silent(now.monotonic) or not (machine.has_worker or machine.heard is None)
    return {
        "LeaseState": "expired" if run.is_expired else "silent" if is_silent else "healthy",
        "LeaseExpires": round(now.wall + run.heard + lease - now.monotonic),
        "JobLeaseDuration": round(lease),
    }


def user_name(state: State, group: str, user: str) -> str:
    return f"{group}.{user}@{state.host.name}".removeprefix(".")


def user_ads(state: State) -> list[ClassAd]:
    """Ads like `condor_userprio -long -modular`, plus our ConfigPriority. Low Priority wins."""
    config = state.config
    accounts = {*state.ledger, *(autocluster.account for autocluster in state.autoclusters)}
    accounts |= {UsageAccount(user, g.name) for g in config.groups.values() for user in g.users}
    known = {account.user for account in accounts}
    accounts |= {UsageAccount(user) for user in config.users if user not in known}
    ads = []
    for group in config.groups.values():
        values = _usage(state, [account for account in accounts if account.group == group.name])
        values |= {"Name": group.name, "IsAccountingGroup": True, "AccountingGroup": group.name}
        values["ConfigPriority"] = group.priority
        values["PriorityFactor"] = USUAL_FACTOR / group.priority
        if group.quota is not None:
            values |= {"ConfigQuota": group.quota, "EffectiveQuota": group.quota}
            values["SurplusPolicy"] = "byquota" if group.surplus else "no"
        ads.append(ClassAd(values))
    for group_name, user in sorted({(account.group, account.user) for account in accounts}):
        values = _usage(state, [a for a in accounts if (a.group, a.user) == (group_name, user)])
        values |= {
            "Name": user_name(state, group_name, user),
            "Owner": user,
            "IsAccountingGroup": False,
            "AccountingGroup": group_name or "<none>",
            "ConfigPriority": config.users[user].priority if user in config.users else 1,
            "PriorityFactor": USUAL_FACTOR / weight_of(UsageAccount(user, group_name), config),
            "Priority": round(USUAL_FACTOR * state.score(user), 2),
        }
        ads.append(ClassAd(values))
    return ads


def _usage(state: State, accounts: list[UsageAccount]) -> dict[str, Storable]:
    balances = [state.balance(each) for each in accounts]
    return {
        "MyType": "Accounting",
        "ResourcesUsed": sum(balance.runs for balance in balances),
        "WeightedResourcesUsed": round(sum((balance.current for balance in balances), 0.0), 2),
        "RecentUsage": round(sum((balance.recent for balance in balances), 0.0), 2),
        "WeightedAccumulatedUsage": float(round(sum(b.core_seconds for b in balances))),
    }


def settings(state: State) -> dict[str, str]:
    """The policy under HTCondor's knob names. An empty value means that the knob is unset."""
    config = state.config
    kinds = ("HOLD", "RELEASE", "REMOVE", "VACATE")
    return {
        **{f"SYSTEM_PERIODIC_{kind}": "" for kind in kinds},
        **{knob: expr.old_text for knob, expr in config.system_policy.items()},
        **{f"{name.upper()}_LIMIT": f"{limit:g}" for name, limit in config.limits.items()},
        **{
            f"CONCURRENCY_LIMIT_DEFAULT_{n.upper()}": f"{most:g}"
            for n, most in config.limits.items()
        },
        "NEGOTIATOR_INTERVAL": f"{config.negotiation_interval:g}",
        "PERIODIC_EXPR_INTERVAL": f"{config.policy_interval:g}",
        "UPDATE_INTERVAL": str(math.ceil(HEARTBEAT_SECONDS)),
        "STARTER_UPDATE_INTERVAL": f"{config.usage_interval:g}",
        "SHADOW_QUEUE_UPDATE_INTERVAL": f"{config.usage_interval:g}",
        "JOB_DEFAULT_LEASE_DURATION": f"{config.lease:g}",
        "PRIORITY_HALFLIFE": f"{config.usage_half_life:g}",
        "CGROUP_OFFLINE_REASON": state.host.cgroup_problem,
        "NEGOTIATOR_CONSIDER_PREEMPTION": str(config.preemption).lower(),
    }
