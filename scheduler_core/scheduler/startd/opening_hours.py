"""Opening and closing machines, groups, applications and routes at their hours."""

from scheduler_core.files.pool_toml.model import Hours, PoolConfig
from scheduler_core.policy.opening_hours import opening_at
from scheduler_core.scheduler.lifecycle.idle_jobs import enqueue
from scheduler_core.scheduler.lifecycle.job_router import closed_to_job, recall
from scheduler_core.scheduler.lifecycle.stop import vacate
from scheduler_core.scheduler.state.jobs import Phase
from scheduler_core.scheduler.state.state import State, Subject


def apply_opening_hours(state: State, _: None = None) -> None:
    hours = hours_of(state.config)
    openings = {who: opening_at(its, state.now.wall, state.zone) for who, its in hours.items()}
    state.closed = {who: until for who, (is_open, until) in openings.items() if not is_open}
    if changes := [until for _, until in openings.values() if until is not None]:
        state.wall_timers.set("hours", None, min(changes), apply_opening_hours)
    for run in list(state.runs.values()):
        for who in {("machine", run.grant.machine), *closed_to_job(state, run.job)}:
            if who not in state.closed or run.id not in state.runs:
                continue
            if run.phase is Phase.PREPARING:
                enqueue(state, run.job)
            elif hours[who].vacate_at_close:
                vacate(state, run, f"The opening hours of {who[0]} {who[1]} ended")
            else:
                recall(state, run)
    state.slots_changed()


def hours_of(config: PoolConfig) -> dict[Subject, Hours]:
    every = {
        **{("machine", name): each.hours for name, each in config.machines.items()},
        **{("group", name): each.hours for name, each in config.groups.items()},
        **{("application", name): each.hours for name, each in config.applications.items()},
        **{("route", name): each.hours for name, each in config.routes.items()},
    }
    return {who: hours for who, hours in every.items() if hours}
