"""Jobs that go to a real schedd: choosing their route, and counting them while they are there."""

from scheduler_core.classad import BudgetExceeded, ClassAd, Storable, evaluate
from scheduler_core.classad.values import truth
from scheduler_core.files.pool_toml.model import DEFAULT_IN_FLIGHT, PoolConfig
from scheduler_core.model.job import Universe
from scheduler_core.policy.routing import (
    HAND_OFF,
    ROUTE,
    RouteTarget,
    resource_of,
    route_of,
    why_not_spoolable,
)
from scheduler_core.scheduler.commands import Signal, SignalRun
from scheduler_core.scheduler.state.jobs import LiveRun, Phase, QueuedJob, backend_of
from scheduler_core.scheduler.state.state import State, Subject

#: A job in flight holds one unit of a concurrency limit with this prefix. A job's own limits can
#: have no colon.
ROUTE_LIMIT = "route:"


def choose_route(state: State, ad: ClassAd) -> dict[str, Storable]:
    """What a new job's ad gains if a route takes it. Raises ValueError."""
    if ad.integer("JobUniverse") != Universe.VANILLA:
        return {}
    for route in state.config.routes.values():
        try:
            value = route.when and evaluate(route.when, ad, None, state.quick_context)
        except BudgetExceeded as error:
            raise ValueError(f"route {route.name} is too costly to work out: {error}") from None
        if value is not None and truth(value) is True:
            resource = resource_of(route)
            return {"JobUniverse": Universe.GRID.value, "GridResource": resource, ROUTE: route.name}
    return {}


def check_destination(ad: ClassAd, config: PoolConfig) -> None:
    """Raises ValueError for a job that names a schedd which it may not use."""
    if backend_of(ad) != HAND_OFF:
        return
    resource = ad.string("GridResource")
    if RouteTarget.of(resource) is None:
        raise ValueError(f"grid_resource: write {HAND_OFF} SCHEDD POOL, not {resource[:80]!r}")
    if config.shared and route_of(ad, config) is None:
        listed = dict.fromkeys(map(resource_of, config.routes.values()))
        choices = f"only {', '.join(listed)}" if listed else "nor any other schedd"
        raise ValueError(f"grid_resource: no route in pool.toml lists {resource[:80]!r}, {choices}")


def check_spoolable(ad: ClassAd, config: PoolConfig) -> None:
    """Raises ValueError for a job whose route would misplace its files."""
    if (route := route_of(ad, config)) and route.spool and (problem := why_not_spoolable(ad)):
        raise ValueError(f"the job cannot go to {route.name}: {problem}")


def route_name(ad: ClassAd, config: PoolConfig) -> str:
    """The job's route, or its schedd if no route lists that. Empty if it is not handed off."""
    if backend_of(ad) != HAND_OFF:
        return ""
    route = route_of(ad, config)
    return route.name if route else ad.string("GridResource").lower()


def route_counted_by(limit: str) -> str:
    """The route that a concurrency limit counts, or empty for any other limit."""
    return limit.removeprefix(ROUTE_LIMIT) if limit.startswith(ROUTE_LIMIT) else ""


def most_in_flight(route: str, config: PoolConfig) -> int:
    if route in config.routes:
        return config.routes[route].max_in_flight
    return 0 if config.shared else DEFAULT_IN_FLIGHT


def why_route_is_full(route: str, config: PoolConfig) -> str:
    most = most_in_flight(route, config)
    if not most and route not in config.routes:
        return f"No route in pool.toml lists {route} any more."
    if not most:
        return f"Route {route} is paused: its max_in_flight is 0."
    return f"Route {route} is at its max_in_flight of {most:,}; jobs follow in the pool's order."


def closed_to_job(state: State, job: QueuedJob) -> list[Subject]:
    return state.closed_to(job.account, route_name(job.ad, state.config))


def follow_route(state: State, job: QueuedJob) -> None:
    """Update GridResource, since the admin may have pointed the job's route elsewhere."""
    if route := state.config.routes.get(job.ad.string(ROUTE)):
        job.set({"GridResource": resource_of(route)})


def recall(state: State, run: LiveRun) -> None:
    """Take a job back from its schedd, unless it turns out to have begun."""
    if run.phase is Phase.LAUNCHED and backend_of(run.job.ad) == HAND_OFF:
        state.out.commands.append(SignalRun(run.for_backend(), Signal.RECALL))
