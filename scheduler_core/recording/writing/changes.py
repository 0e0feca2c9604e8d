"""Telling the events from one reading to the next."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from scheduler_core.classad.secrets import without_inline_secrets
from scheduler_core.model import Feed, Job, JobId, JobStatus, Snapshot
from scheduler_core.model.daemon import DaemonId
from scheduler_core.model.daemon_ads import by_daemon, is_refilling, start_of
from scheduler_core.model.program_exit import ProgramExit
from scheduler_core.model.slot import startd_of
from scheduler_core.model.units import pluralize
from scheduler_core.pools.finished_job import runs_of
from scheduler_core.recording.moment import Event
from scheduler_core.support.cancel import yielding

_LONGEST_REASON = 300
# A collector gives only its age, so its start is known to a second or two.
_START_ERROR = 2


class _JobProgress(NamedTuple):
    """Enough of a job to tell what it did between two readings."""

    status: JobStatus
    entered: int
    submitted: int
    started: int
    starts: int
    holds: int

    @classmethod
    def of(cls, job: Job) -> "_JobProgress":
        number = job.ad.integer
        dates = map(number, ("EnteredCurrentStatus", "QDate", "JobCurrentStartDate"))
        runs = runs_of(job.ad.projected(None))
        return cls(job.status, next(dates), next(dates), next(dates), runs, number("NumHolds"))


class JobChanges:
    def __init__(self) -> None:
        self._known: dict[JobId, _JobProgress] = {}
        self._missing: set[JobId] = set()
        #: By a schedd's name, the `JobId.schedd` of its known jobs.
        self._labels: dict[str, str] = {}

    def seen(self, jobs: Iterable[Job], since: int, now: int) -> list[Event]:
        """Note the jobs as they are now. `since` is the time of the reading before."""
        events, alike = [], dict[_JobProgress, _JobProgress]()
        for job in yielding(jobs, 50):
            before, after = self._known.get(job.id), _JobProgress.of(job)
            if before and before.submitted != after.submitted:
                before = None
            if before != after and not (before and before.status.is_finished):
                self._known[job.id] = alike.setdefault(after, after)
                events += _job_events(job, before, after, since, now) if since else []
        return events

    def follow_schedds(self, feeds: Iterable[Feed]) -> None:
        """Ids name their schedd only while the pool has several, and that can change."""
        labels = {feed.name: feed.schedd for feed in feeds if feed.schedd is not None}
        renamed = {old: labels[name] for name, old in self._labels.items() if name in labels}
        if any(old != new for old, new in renamed.items()):
            self._known = {
                each._replace(schedd=renamed.get(each.schedd, each.schedd)): progress
                for each, progress in self._known.items()
            }
        self._labels |= labels

    def departed(self, snapshot: Snapshot, now: int) -> list[Event]:
        """Forget the jobs that have left. The history has one more reading to say how they did."""
        answering = {feed.schedd for feed in snapshot.feeds if not feed.problem}
        unlisted = self._known.keys() - snapshot.job_by_id.keys()
        missing = {each for each in unlisted if each.schedd in answering}
        gone, self._missing = missing & self._missing, missing - self._missing
        return [
            Event(now, str(each), "left", f"job {each} left the queue, and is not in the history")
            for each in sorted(gone)
            if not self._known.pop(each).status.is_finished
        ]


def _job_events(
    job: Job, before: _JobProgress | None, after: _JobProgress, since: int, now: int
) -> list[Event]:
    """An ad keeps only the last of each date, so a run or a hold in between is merely counted."""
    ad, events = job.ad.projected(None), list[Event]()
    machine = startd_of(ad.string("RemoteHost") or ad.string("LastRemoteHost"))

    def add(kind: str, time: int, detail: str = "", times: int = 1, where: str = "") -> None:
        text = f"job {job.id} of {job.owner} {kind}" + f" {pluralize(times, 'time')}" * (times > 1)
        text += f" on {where}" * bool(where)
        text += f": {without_inline_secrets(detail)[:_LONGEST_REASON]}" * bool(detail)
        time = min(now, max([time or now, *(each.time for each in events[-1:])]))
        events.append(Event(time, str(job.id), kind, text, where, job.owner))

    if before is None:
        before = _JobProgress(JobStatus.IDLE, 0, 0, 0, 0, 0)
        add("submitted", ad.integer("JobMaterializeDate") or after.submitted)
    was, is_held = before.status, after.status is JobStatus.HELD
    has_started = after.started != before.started and after.started > 0
    starts = max(1, after.starts - before.starts) if has_started else 0
    # NumJobStarts rises a moment after the start, so part of its rise may be the run before's.
    starts = min(starts, max(1, after.starts - max(before.starts, was.is_on_a_slot)))
    # A reconnection is not counted as one until later, but it changes no start date.
    is_next_start = 0 < ad.integer("JobLastStartDate") <= before.started
    if is_next_start or ad.integer("JobStartDate") == after.started:
        starts = min(starts, 1)
    last = ad.integer("LastJobStatus")
    is_removed_on_hold = after.status is JobStatus.REMOVED and last == JobStatus.HELD
    ended_runs = was.is_on_a_slot + starts - after.status.is_on_a_slot
    was_stopped = (is_held or after.status.is_finished) and last not in (
        JobStatus.IDLE,
        JobStatus.HELD,
    )
    has_left_a_hold = "LastHoldReason" in ad or is_removed_on_hold
    holds = after.holds - before.holds if has_left_a_hold else 0
    # NumHolds rises by two or more when a policy holds a job that runs, but that ends one run.
    if (interrupted := ended_runs - (was_stopped and not is_held)) > 0:
        holds = min(holds, interrupted)
    is_held_anew = is_held and (was is not JobStatus.HELD or holds > 0)
    past_holds = max(0, holds - is_held_anew)
    evictions = ended_runs - past_holds - was_stopped
    vacated = ad.integer("LastVacateTime")
    has_run_since = vacated <= after.started and has_started and after.status is not JobStatus.IDLE

    def evicted() -> None:
        time = vacated if vacated >= before.started > 0 or vacated >= since else 0
        time = time or (after.started if has_run_since else after.entered)
        where = (
            startd_of(ad.string("LastRemoteHost")) if not has_run_since or not was_stopped else ""
        )
        add("evicted", time, ad.string("VacateReason") * (time == vacated), evictions, where)

    release_time = min(after.started, after.entered) if has_started else after.entered
    if was is JobStatus.HELD and (is_held_anew or not is_held) and not is_removed_on_hold:
        add("released", release_time, ad.string("ReleaseReason"))
    hold_reason = ad.string("LastHoldReason") or ad.string("HoldReason")
    is_last_hold_new = bool(past_holds and is_removed_on_hold)
    if releases := past_holds - is_last_hold_new:
        add("held", release_time, hold_reason, releases)
        add("released", release_time, ad.string("ReleaseReason"), releases)
    if evictions > 0 and has_run_since:
        evicted()
    if starts:
        add("started", after.started, "", starts, machine)
    if evictions > 0 and not has_run_since:
        evicted()
    if is_last_hold_new:
        add("held", vacated if vacated >= after.started else after.entered, hold_reason)
    if is_held_anew:
        add("held", after.entered, ad.string("HoldReason"), where=machine * (ended_runs > 0))
    elif after.status is JobStatus.COMPLETED:
        add("completed", after.entered, str(ProgramExit.of(ad) or ""), where=machine)
    elif after.status is JobStatus.REMOVED:
        add("removed", after.entered, ad.string("RemoveReason"))
    elif (after.status is JobStatus.SUSPENDED) != (was is JobStatus.SUSPENDED) and not ended_runs:
        kind = "continued" if was is JobStatus.SUSPENDED else "suspended"
        add(kind, ad.integer("LastSuspensionTime"), where=machine)
    return events


class PoolChanges:
    """Machines, daemons, and the sources that fall silent."""

    def __init__(self) -> None:
        self._machines: dict[str, str] | None = None
        self._last_seen: dict[str, int] = {}
        self._starts: dict[DaemonId, int] = {}

    def seen(self, snapshot: Snapshot, now: int) -> list[Event]:
        return [*self._of_machines(snapshot, now), *self._of_daemons(snapshot, now)]

    def _of_machines(self, snapshot: Snapshot, now: int) -> Iterator[Event]:
        collectors = [feed for feed in snapshot.feeds if feed.schedd is None] or snapshot.feeds
        if any(feed.problem for feed in collectors):
            return
        before, self._machines = self._machines, {}
        # A startd that is off has been drained only if it was seen draining.
        draining = {name for name, state in (before or {}).items() if state != "resumed"}
        machines = {m.name: m for m in snapshot.machines if m.slots or m.name in draining}
        for name, machine in yielding(machines.items(), 20):
            state = "resumed"
            if machine.is_draining:
                state = "drained" if machine.is_safe_to_reboot else "draining"
            self._machines[name], self._last_seen[name] = state, now
            if before is not None and name not in before:
                cores = pluralize(machine.total("Cpus"), "core")
                yield Event(now, name, "joined", f"machine {name} joined the pool, with {cores}")
            if before is not None and state != before.get(name, "resumed"):
                why = machine.why_draining(snapshot.now)
                how = "takes jobs again" if state == "resumed" else f"is {state}"
                yield Event(now, name, state, f"machine {name} {how}" + f"; {why}" * bool(why))
        for name, state in sorted((before or {}).items()):
            if name in machines:
                continue
            if is_refilling(snapshot.daemons, self._last_seen[name] - _START_ERROR, now):
                self._machines[name] = state
            else:
                del self._last_seen[name]
                yield Event(now, name, "gone", f"machine {name} has gone from the pool")

    def _of_daemons(self, snapshot: Snapshot, now: int) -> Iterator[Event]:
        ads = (*(snapshot.daemons or ()), *snapshot.schedds, *(snapshot.negotiators or ()))
        for daemon, ad in yielding(by_daemon(ads).items()):
            started, known = start_of(ad), self._starts.get(daemon, 0)
            if known and started > known + _START_ERROR:
                yield Event(min(started, now), daemon.name, "restarted", f"{daemon} restarted")
            self._starts[daemon] = max(started, known)
