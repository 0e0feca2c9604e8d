"""Draining many machines, a few at a time."""

import threading
from collections.abc import Callable, Sequence

from scheduler_core.diagnosis.wording import join_names
from scheduler_core.model import Drain, Machine, Outcome, Result
from scheduler_core.model.units import pluralize
from scheduler_core.operations.named_machines import current_machines, named_machines
from scheduler_core.pools import Pool, PoolError
from scheduler_core.pools.change_context import one_change
from scheduler_core.support.throttle import Throttle

_SECONDS_BETWEEN_LOOKS = 3


class RollingDrain:
    """At most `at_most` of the machines are draining and not yet empty. Empty ones stay drained.

    The pool is its only record of how far it has come, so a second one goes on from there.
    """

    def __init__(self, pool: Pool, action: Drain, names: Sequence[str], at_most: int) -> None:
        self._pool, self._action, self._at_most = pool, action, at_most
        #: Is told, again and again, which machines are being waited for.
        self.on_status: Callable[[str], object] = bool
        self._waiting = list(names)
        #: The machines that count towards the limit, and whether the pool has shown each draining.
        self._draining: dict[str, bool] = {}
        self._results: list[Result] = []
        self._stopped = threading.Event()
        self._why_stopped = "this was stopped"

    def stop(self) -> None:
        """Begin no further drain. Any thread may call this."""
        self._stopped.set()

    @property
    def results(self) -> list[Result]:
        """One for every machine, also after an interruption."""
        problem = f"not begun, as {self._why_stopped}; run it again to go on"
        return [*self._results, *(Result(n, Outcome.WRONG_STATE, problem) for n in self._waiting)]

    def run(self) -> list[Result]:
        """Returns once the last machine has begun to drain. Raises PoolError."""
        machines, self._results = named_machines(self._pool, self._waiting)
        self._waiting = list(dict.fromkeys(each.name for each in machines.values()))
        pace = Throttle(10, shortest=_SECONDS_BETWEEN_LOOKS, longest=60)
        with one_change():
            while self._waiting and not self._stopped.is_set():
                with pace.round():
                    ready = self._next()
                if ready:
                    self._begin(ready)
                else:
                    self._stopped.wait(pace.seconds_left)
        return self.results

    def _next(self) -> list[str]:
        """The machines that can be asked now."""
        try:
            machines = current_machines(self._pool)
        except PoolError as error:
            self.on_status(f"Waiting for the pool: {error}")
            return []
        begun = [name for name in self._waiting if self._has_begun(machines.get(name))]
        for name in [name for name in (*self._draining, *begun) if name in machines]:
            machine, was_shown = machines[name], self._draining.get(name)
            self._draining[name] = machine.is_draining
            if machine.is_safe_to_reboot or (was_shown and not machine.is_draining):
                del self._draining[name]
        if ready := begun or self._waiting[: max(0, self._at_most - len(self._draining))]:
            return ready
        left = join_names(f"{name} ({_jobs_left(machines.get(name))})" for name in self._draining)
        self.on_status(f"Draining {left}; {pluralize(len(self._waiting), 'machine')} to go")
        return []

    def _has_begun(self, machine: Machine | None) -> bool:
        """One that is draining already counts, whoever began that. An eviction waits its turn."""
        if machine is None or (self._action.evict and machine.busy_slots):
            return False
        return machine.is_draining

    def _begin(self, names: list[str]) -> None:
        if self._stopped.is_set():
            return
        earlier = self._results
        self._results = [*earlier, *(Result(n, Outcome.UNKNOWN, "no answer came") for n in names)]
        self._waiting = [name for name in self._waiting if name not in names]
        try:
            results = self._pool.perform(self._action, names)
        except PoolError as error:
            results = [Result(name, Outcome.UNKNOWN, str(error)) for name in names]
        self._results = [*earlier, *results]
        for result in results:
            if result.outcome.succeeded:
                self._draining.setdefault(str(result.subject), False)
            elif result.outcome is Outcome.UNKNOWN:
                # It may be draining unseen, and one more could then pass the limit.
                self._why_stopped = f"it is not known whether {result.subject} is draining"
                self.stop()


def _jobs_left(machine: Machine | None) -> str:
    return pluralize(len(machine.busy_slots), "job") if machine else "not in the collector"
