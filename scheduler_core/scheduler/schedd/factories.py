"""Job factories: clusters whose jobs join the queue a few at a time."""

import math

from scheduler_core.classad import ClassAd
from scheduler_core.model import Factory, JobStatus, actions
from scheduler_core.model.actions import Answer, JobAction, Outcome, factory_ruled_out
from scheduler_core.scheduler.lifecycle.idle_jobs import enqueue
from scheduler_core.scheduler.lifecycle.job_policy import track_periodic_policy
from scheduler_core.scheduler.state.jobs import Cluster, JobFactory, QueuedJob
from scheduler_core.scheduler.state.state import State
from scheduler_core.scheduler.step import JobEventKind

_MOST_JOBS, _MOST_IDLE = "JobMaterializeLimit", "JobMaterializeMaxIdle"
_NOT_RUNNING = (JobStatus.IDLE, JobStatus.HELD)


def add_factory(state: State, cluster: Cluster) -> JobFactory | None:
    """Give the cluster a factory, if its ad asks for one."""
    if _limit(cluster, _MOST_JOBS) == _limit(cluster, _MOST_IDLE) == math.inf:
        return None
    return state.factories.setdefault(cluster.number, JobFactory(cluster))


def _limit(cluster: Cluster, attribute: str) -> float:
    most = (expr := cluster.common.get(attribute)) and expr.literal
    return most if isinstance(most, int) and most > 0 else math.inf


def admit(state: State, job: QueuedJob) -> None:
    """Put a new job in the queue."""
    state.jobs[job.id] = job
    state.save(job)
    track_periodic_policy(state, job)
    enqueue(state, job)


def materialize_for_changes(state: State) -> None:
    """Let each factory with a job that changed in this step make what it has room for."""
    if state.factories:
        for number in dict.fromkeys(job.id.cluster for job in state.unsaved.jobs):
            if factory := state.factories.get(number):
                materialize(state, factory)


def materialize(state: State, factory: JobFactory) -> None:
    if not factory.cluster.size:
        del state.factories[factory.cluster.number]
    if not factory.unmade or factory.is_paused:
        return
    made = factory.made = [job for job in factory.made if job.id in state.jobs]
    room = min(
        _limit(factory.cluster, _MOST_JOBS) - len(made),
        _limit(factory.cluster, _MOST_IDLE) - sum(job.status in _NOT_RUNNING for job in made),
    )
    for _ in range(int(min(room, len(factory.unmade)))):
        made.append(job := factory.unmade.popleft())
        job.is_unmade = False
        job.set(dict.fromkeys(("JobMaterializeDate", "EnteredCurrentStatus"), state.second))
        admit(state, job)


def factory_ad(factory: JobFactory) -> ClassAd:
    common = factory.cluster.common
    made = common.integer("TotalSubmitProcs") - len(factory.unmade)
    paused = int(factory.is_paused)
    return common.updated({"JobMaterializeNextProcId": made, "JobMaterializePaused": paused})


def act_on_factory(state: State, factory: JobFactory, action: JobAction, reason: str) -> Answer:
    """Pause, resume or end a factory. The jobs that it has made stay as they are."""
    if obstacle := factory_ruled_out(action, Factory.of(factory_ad(factory))):
        return obstacle
    factory.is_paused = isinstance(action, actions.Hold)
    while isinstance(action, actions.Remove) and factory.unmade:
        job = factory.unmade.popleft()
        job.is_unmade = False
        factory.cluster.size -= 1
        state.save(job)
        # The event log told of its submission, and condor_wait waits for its end.
        state.log(JobEventKind.ABORTED, job, reason)
    state.unsaved.clusters[factory.cluster] = None
    materialize(state, factory)
    return Outcome.DONE, ""
