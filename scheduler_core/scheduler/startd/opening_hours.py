"""Opening and closing machines, groups, applications and routes at their hours."""

from collections.abc import Iterator
from datetime import datetime, time, timedelta, tzinfo
from typing import NamedTuple

from scheduler_core.files.pool_toml.model import Hours, PoolConfig
from scheduler_core.scheduler.lifecycle.idle_jobs import enqueue
from scheduler_core.scheduler.lifecycle.job_router import closed_to_job, recall
from scheduler_core.scheduler.lifecycle.stop import vacate
from scheduler_core.scheduler.state.jobs import Phase
from scheduler_core.scheduler.state.state import State, Subject

_WEEK = 7 * 86400


class Opening(NamedTuple):
    is_open: bool
    #: When `is_open` next changes, or None if it is always open.
    until: float | None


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


def opening_at(hours: Hours, now: float, pool_zone: tzinfo) -> Opening:
    """Whether the hours are open now. Hours follow the wall clock through daylight saving."""
    open_until = now
    for opens, closes in sorted(_spans(hours, now, hours.zone or pool_zone)):
        if opens > open_until:
            return Opening(True, open_until) if open_until > now else Opening(False, opens)
        open_until = max(open_until, closes)
    return Opening(True, None if open_until > now + _WEEK else open_until)


def _spans(hours: Hours, now: float, zone: tzinfo) -> Iterator[tuple[float, float]]:
    today = datetime.combine(datetime.fromtimestamp(now, zone).date(), time(), zone)
    # Look two weeks ahead, since a weekly window can vanish into the hour that spring skips.
    for day in (today + timedelta(days=ahead) for ahead in range(-1, 16)):
        for window in hours.windows:
            if day.weekday() in window.days:
                opens = (day + timedelta(minutes=window.opens)).timestamp()
                closes = (day + timedelta(minutes=window.closes)).timestamp()
                if opens < closes:
                    yield opens, closes
