"""Evicting runs for a job whose owner has a clearly better claim. It is off by default."""

from collections import Counter

from scheduler_core.matching.partitionable import Resources, covers, remainder
from scheduler_core.policy.fair_share import charge_for, weight_of
from scheduler_core.scheduler.lifecycle.stop import vacate
from scheduler_core.scheduler.startd.offers import Offers, gpus_for
from scheduler_core.scheduler.state.jobs import Autocluster, Fit, LiveRun, Phase
from scheduler_core.scheduler.state.state import Reservation, State

#: The margin of HTCondor's default policy. It keeps two users from evicting each other in turn.
_MARGIN = 1.2


def preempt_for(state: State, offers: Offers, autocluster: Autocluster, fit: Fit) -> bool:
    """Evict runs on the fit's machine, if that is fair, and reserve it for the first job."""
    machine = state.machines[fit.machine]
    staying = [run for run in machine.runs.values() if not run.is_stopping]
    charge = charge_for(fit.resources, machine.total) / weight_of(autocluster.account, state.config)
    threshold = _MARGIN * (state.score(autocluster.account.user) + charge)
    scores = {run.job.account.user: state.score(run.job.account.user) for run in staying}
    group_cores = Counter(state.group_cores)

    job = autocluster.head()
    gpus = {gpu for offer in offers.if_empty(machine) for gpu in gpus_for(state, job.ad, offer)}

    def held(run: LiveRun) -> Resources:
        """What the run holds that is of use to the job."""
        return {**run.grant.resources, "GPUs": len(gpus.intersection(run.grant.gpus))}

    def is_borrowing(run: LiveRun) -> bool:
        group = state.config.groups.get(run.job.account.group)
        if group is None or group.quota is None or group.name == autocluster.account.group:
            return False
        return group_cores[group.name] > group.quota

    victims = []
    while True:
        room = remainder({**machine.total, "GPUs": len(gpus)}, map(held, staying))
        if covers(room, fit.resources):
            break
        short = [name for name, amount in fit.resources.items() if amount > room.get(name, 0)]
        candidates = [
            run
            for run in staying
            if _may_evict(state, run, autocluster)
            and any(held(run).get(name) for name in short)
            and (is_borrowing(run) or scores[run.job.account.user] > threshold)
        ]
        if not candidates:
            return False
        # Among equals the youngest goes, as it has the least work to lose.
        victim = max(
            candidates,
            key=lambda run: (is_borrowing(run), scores[run.job.account.user], run.entered_state),
        )
        account = victim.job.account
        scores[account.user] -= victim.grant.charge / weight_of(account, state.config)
        group_cores[account.group] -= victim.grant.resources["Cpus"]
        staying.remove(victim)
        victims.append(victim)
    if not victims:
        return False
    state.reservation = Reservation(job, fit)
    for victim in victims:
        vacate(state, victim, f"Preempted for job {job.id} of {job.account.user}")
    return True


def _may_evict(state: State, run: LiveRun, autocluster: Autocluster) -> bool:
    return (
        run.phase is Phase.EXECUTING
        and run.job.account.user != autocluster.account.user
        and state.now.wall - run.entered_state >= state.config.preempt_after
    )
