"""Turning untrusted submitted ads into jobs: all of them, or none."""

from dataclasses import dataclass, field

from scheduler_core.classad import UNDEFINED, ClassAd, Expr, Storable, to_expr
from scheduler_core.classad.syntax.strings import is_plain_name
from scheduler_core.model import JobId, JobStatus
from scheduler_core.model.job import Universe, wants_container
from scheduler_core.policy.deferral import Cron
from scheduler_core.policy.ec2_access import EC2, why_denied
from scheduler_core.policy.fair_share import UsageAccount, application_of, groups_of
from scheduler_core.policy.hold_codes import HoldCode
from scheduler_core.policy.protected_attributes import RESERVED
from scheduler_core.policy.routing import HAND_OFF
from scheduler_core.scheduler.commands import LOCAL_BACKEND
from scheduler_core.scheduler.events import Caller, NewCluster, Submit
from scheduler_core.scheduler.lifecycle.job_router import (
    check_destination,
    check_spoolable,
    choose_route,
)
from scheduler_core.scheduler.schedd.factories import add_factory, admit, materialize
from scheduler_core.scheduler.schedd.job_checks import CHECKED_KEYS, check_job
from scheduler_core.scheduler.state.jobs import Cluster, QueuedJob, backend_of, compact
from scheduler_core.scheduler.state.saved_form import note_reserved
from scheduler_core.scheduler.state.state import State
from scheduler_core.scheduler.step import JobEventKind, Refusal, Submitted
from scheduler_core.support.caching import bounded_cache

MAX_JOBS_PER_SUBMIT = 1_000_000
MAX_JOBS_PER_SHARING_USER = 200_000
MAX_ATTRIBUTES = 5_000
_MAX_RESERVED_CLUSTERS = 10_000
_UNIVERSES = (Universe.VANILLA, Universe.SCHEDULER, Universe.LOCAL, Universe.GRID)
_DEFAULTS: dict[str, Storable] = {
    "JobUniverse": Universe.VANILLA.value,
    "JobPrio": 0,
    "Requirements": True,
    "RequestCpus": 1,
    "RequestMemory": 128,
    "RequestDisk": 1024,
}
_COUNTERS: dict[str, Storable] = {
    **dict.fromkeys(("NumJobStarts", "NumShadowStarts", "NumJobCompletions", "NumHolds"), 0),
    **dict.fromkeys(("RemoteUserCpu", "RemoteSysCpu", "RemoteWallClockTime"), 0.0),
    **dict.fromkeys(("TotalSuspensions", "CumulativeSuspensionTime", "CompletionDate"), 0),
    "ExitBySignal": False,
}
_ON_HOLD: dict[str, Storable] = {
    "JobStatus": Expr(str(JobStatus.HELD.value)),
    "HoldReason": Expr('"submitted on hold at user\'s request"'),
    "HoldReasonCode": Expr(str(HoldCode.SUBMITTED_ON_HOLD.value)),
    "HoldReasonSubCode": Expr("0"),
}
#: A job that sets none of these for itself is classed as its cluster is.
_CLASSIFYING_KEYS = CHECKED_KEYS | {"acctgroup", "jobstatus"}


class _Denied(ValueError):
    pass


def reserve_cluster(state: State, caller: Caller) -> int:
    number = state.next_cluster
    state.next_cluster += 1
    state.unsaved.counters = True
    note_reserved(state, number, caller.uid)
    if len(state.reserved_clusters) > _MAX_RESERVED_CLUSTERS:
        note_reserved(state, next(iter(state.reserved_clusters)), None)
    return number


def submit(state: State, request: Submit) -> Submitted | Refusal:
    try:
        _check_request(state, request)
        numbers = _numbers(state, request)
        clusters = zip(numbers, request.clusters, strict=True)
        builders = [_ClusterBuilder(state, request, *each) for each in clusters]
        built = [builder.jobs() for builder in builders]
    except ValueError as error:
        return Refusal(str(error), is_denied=isinstance(error, _Denied))
    for number in numbers:
        if number in state.reserved_clusters:
            note_reserved(state, number, None)
    state.next_cluster = max(state.next_cluster, max(numbers) + 1)
    state.unsaved.counters = True
    for jobs in built:
        _add_cluster(state, jobs)
    return Submitted(tuple((builder.number, len(builder.given.jobs)) for builder in builders))


def _add_cluster(state: State, jobs: list[QueuedJob]) -> None:
    cluster = jobs[0].cluster
    cluster.size = len(jobs)
    state.unsaved.clusters[cluster] = None
    factory = add_factory(state, cluster)
    for job in jobs:
        state.log(JobEventKind.SUBMITTED, job)
        if factory:
            job.is_unmade = True
            factory.unmade.append(job)
            state.save(job)
        else:
            admit(state, job)
    if factory:
        materialize(state, factory)


def _check_request(state: State, request: Submit) -> None:
    if state.config.shared and request.caller.uid == 0:
        raise _Denied("a shared pool runs no jobs as root; submit as an ordinary user")
    if not request.clusters or not all(cluster.jobs for cluster in request.clusters):
        raise ValueError("there are no jobs to submit")
    count = sum(len(cluster.jobs) for cluster in request.clusters)
    if count > MAX_JOBS_PER_SUBMIT:
        raise ValueError(f"one submit can have at most {MAX_JOBS_PER_SUBMIT:,} jobs")
    uid = request.caller.uid
    count += sum(len(each.unmade) for each in state.factories.values() if each.cluster.uid == uid)
    if state.config.shared and len(state.jobs) + count > MAX_JOBS_PER_SHARING_USER:
        count += sum(job.cluster.uid == uid for job in state.jobs.values())
        if count > MAX_JOBS_PER_SHARING_USER:
            raise _Denied(f"a user can have at most {MAX_JOBS_PER_SHARING_USER:,} jobs queued")


def _numbers(state: State, request: Submit) -> list[int]:
    numbers: dict[int, None] = {}
    unused = state.next_cluster
    for cluster in request.clusters:
        number = cluster.number
        if number is None:
            number, unused = unused, unused + 1
        elif number in numbers or state.reserved_clusters.get(number) != request.caller.uid:
            raise ValueError(f"cluster {number} is not reserved for this submit")
        numbers[number] = None
    return list(numbers)


def _allowed(ad: ClassAd) -> dict[str, Storable]:
    pairs = ad.pairs()
    if len(pairs) > MAX_ATTRIBUTES:
        raise ValueError(f"a job can have at most {MAX_ATTRIBUTES:,} attributes")
    for name, expr in pairs:
        if expr.literal is None and expr.problem:
            raise ValueError(f"{name[:80]} is not an expression: {expr.problem}")
    return {name: expr for name, expr in pairs if _may_be_given(name)}


@bounded_cache(4096)
def _may_be_given(name: str) -> bool:
    if not is_plain_name(name):
        raise ValueError(f"{name[:80]!r} is not an attribute name")
    return name.lower() not in RESERVED


@dataclass(slots=True)
class _JobClass:
    """What the scheduler makes of a job's command, group, status and times."""

    account: UsageAccount
    status: JobStatus
    priority: int
    #: The attributes that say who is charged.
    identity: dict[str, Storable]
    #: The job's own attributes: a hold, a first cron tick, and evaluated numbers.
    own: dict[str, Storable]
    is_per_job: bool


@dataclass(slots=True)
class _ClusterBuilder:
    """Builds one cluster's jobs, without changing the state."""

    state: State
    request: Submit
    number: int
    given: NewCluster
    _accounts: dict[UsageAccount, UsageAccount] = field(default_factory=dict)

    def jobs(self) -> list[QueuedJob]:
        cluster = Cluster(self.number, self._common(), self.request.caller.uid)
        jobs: list[QueuedJob] = []
        usual: _JobClass | None = None
        for proc, extra in enumerate(self.given.jobs):
            own = _allowed(extra) if extra else {}
            is_usual = not extra or _CLASSIFYING_KEYS.isdisjoint(extra.lower_names())
            kind = usual if is_usual and usual else self._classify(_ad(cluster, proc, own), extra)
            if is_usual and not kind.is_per_job:
                usual = kind
            if proc == 0:
                cluster.common = ClassAd({**dict(cluster.common.pairs()), **kind.identity})
                first = kind
            if kind.identity != first.identity:
                own |= kind.identity
            own |= kind.own
            if self.state.config.routes:
                own |= choose_route(self.state, _ad(cluster, proc, own))
                if any(route.spool for route in self.state.config.routes.values()):
                    check_spoolable(_ad(cluster, proc, own), self.state.config)
            job_id = JobId(self.number, proc)
            jobs.append(QueuedJob(job_id, cluster, kind.account, kind.status, kind.priority))
            if own:
                jobs[-1].set_own({name: compact(to_expr(v)) for name, v in own.items()})
        return jobs

    def _common(self) -> ClassAd:
        user, second = self.request.caller.user, self.state.second
        return ClassAd({
            **_DEFAULTS,
            **_allowed(self.given.common),
            **_COUNTERS,
            "MyType": "Job",
            "TargetType": "Machine",
            "ClusterId": self.number,
            "Owner": user,
            "OwnerUid": self.request.caller.uid,
            "User": f"{user}@{self.state.host.name}",
            "QDate": second,
            "EnteredCurrentStatus": second,
            "JobStatus": JobStatus.IDLE.value,
            "TotalSubmitProcs": len(self.given.jobs),
        })  # fmt: skip

    def _classify(self, ad: ClassAd, extra: ClassAd) -> _JobClass:
        state, user = self.state, self.request.caller.user
        own = check_job(ad, state.quick_context, is_shared=state.config.shared)
        is_per_job = bool(own)
        self._check_runnable(ad)
        if cron := Cron.of(ad, state.zone):
            own["DeferralTime"] = to_expr(cron.next_after(state.now.wall))
        if self._requested(extra, "JobStatus") == JobStatus.HELD:
            own |= _ON_HOLD
        # What runs in an image, or is named by the slot, is not the file that was looked up.
        is_known = not (wants_container(ad) or "$$(" in ad.string("Cmd"))
        resolved = self.request.resolved_commands.get(ad.string("Cmd"), "") if is_known else ""
        runs_a_file = backend_of(ad) in (LOCAL_BACKEND, HAND_OFF)
        application = application_of(resolved, state.config) if runs_a_file else ""
        account = UsageAccount(user, self._group(self._requested(extra, "AcctGroup")), application)
        account = self._accounts.setdefault(account, account)
        status = JobStatus.HELD if "HoldReason" in own else JobStatus.IDLE
        priority = ad.updated(own).integer("JobPrio")
        identity = _identity(ad, account, resolved)
        return _JobClass(account, status, priority, identity, own, is_per_job)

    def _requested(self, extra: ClassAd, name: str) -> object:
        expr = extra.get(name) or self.given.common.get(name)
        return expr.literal if expr else None

    def _group(self, requested: object) -> str:
        caller, config = self.request.caller, self.state.config
        own = groups_of(caller.user, caller.unix_groups, config)
        if not isinstance(requested, str) or not requested or not config.groups:
            return own[0] if own else ""
        for name in own:
            if name.lower() == requested.lower():
                return name
        choices = f"choose among {', '.join(own)}" if own else "leave it out"
        raise _Denied(f"accounting_group: {caller.user} is not in {requested[:80]!r}; {choices}")

    def _check_runnable(self, ad: ClassAd) -> None:
        if ad.value("JobUniverse") not in _UNIVERSES:
            raise ValueError(f"JobUniverse {ad['JobUniverse'].text[:80]} cannot run in this pool")
        backend, backends = backend_of(ad), self.state.host.backends
        is_grid = ad.integer("JobUniverse") == Universe.GRID
        if backend not in backends or (is_grid and backend == LOCAL_BACKEND):
            known = ", ".join(sorted(backends - {LOCAL_BACKEND})) or "none"
            raise ValueError(f"grid type {backend[:80]!r} is not supported; this pool has {known}")
        check_destination(ad, self.state.config)
        if backend == EC2 and (denial := why_denied(ad, self.state.config)):
            raise _Denied(denial)
        if backend in (LOCAL_BACKEND, HAND_OFF) and not (ad.string("Cmd") or wants_container(ad)):
            raise ValueError("the job has no executable (Cmd)")


def _ad(cluster: Cluster, proc: int, own: dict[str, Storable]) -> ClassAd:
    return cluster.common.updated({**own, "ProcId": proc})


def _identity(ad: ClassAd, account: UsageAccount, resolved: str) -> dict[str, Storable]:
    """The accounting attributes. One that does not apply is left out, or set to undefined."""
    user, group, application = account
    values = {
        "AcctGroup": group,
        "AcctGroupUser": group and user,
        "AccountingGroup": group and f"{group}.{user}",
        "AcctApplication": application,
        "ResolvedCmd": application and resolved,
    }
    return {name: value or UNDEFINED for name, value in values.items() if value or name in ad}
