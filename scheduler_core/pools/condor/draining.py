"""Draining machines without evicting their jobs.

condor_drain gives a job only its MaxJobRetirementTime, which is 0 on a stock pool and cannot be
raised from afar. It is therefore used only where it would harm no job. A busy startd is shut down
peacefully instead, and its master is told to leave it off.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import assert_never

from scheduler_core.classad import Expr, to_text
from scheduler_core.condor_cli import central_manager
from scheduler_core.condor_cli.startd import (
    UNLIMITED_RETIREMENT,
    Startd,
    StartdControl,
    startd_controls,
    stopped_startds,
)
from scheduler_core.condor_cli.tools import Tools
from scheduler_core.model import JobRef, Listing, Slot
from scheduler_core.model.actions import Answer, CancelDrain, Drain, MachineAction, Outcome, Result
from scheduler_core.model.units import pluralize
from scheduler_core.pools.condor.cache.schedds import names_meant
from scheduler_core.pools.condor.job_actions import outcome_of
from scheduler_core.support.poller import at_once
from scheduler_core.transport.runner import ToolError

FindJobs = Callable[[list[JobRef], Expr], Listing]

_CONFIRM_SECONDS = 15
_ENDS_RETIREMENT_EARLY = Expr(f"MaxJobRetirementTime < {UNLIMITED_RETIREMENT}")


def act_on_machines(
    tools: Tools, find_jobs: FindJobs, action: MachineAction, names: Sequence[str]
) -> list[Result]:
    """Drain or undrain. A name is only looked up, and never reaches a tool. Raises ToolError."""
    slots = central_manager.slots(tools, names=("Name", "Machine", "MyAddress", "SlotType"))
    machines: dict[str, Startd | StartdControl] = {**stopped_startds(startd_controls(tools), slots)}
    machines.update({slot.startd: Startd(tools, slot) for slot in slots if not slot.is_dynamic})
    meant = {name: names_meant(name, machines) for name in names}
    chosen = list(dict.fromkeys(found[0] for found in meant.values() if len(found) == 1))

    def act(name: str) -> Answer:
        try:
            match action:
                case Drain():
                    return _drain(machines[name], action, find_jobs)
                case CancelDrain():
                    return _cancel(name, machines[name])
            assert_never(action)
        except ToolError as error:
            return outcome_of(error), str(error)

    answers = dict(zip(chosen, at_once(act, chosen), strict=True))
    return [
        Result(name, *answers[found[0]]) if len(found) == 1 else _not_found(name, found)
        for name, found in meant.items()
    ]


def _not_found(name: str, candidates: list[str]) -> Result:
    choices = f"write {' or '.join(candidates)}" if candidates else ""
    return Result(name, Outcome.NOT_FOUND, choices or "the collector lists no such machine")


def _drain(startd: Startd | StartdControl, action: Drain, find_jobs: FindJobs) -> Answer:
    if isinstance(startd, StartdControl):
        return Outcome.UNCHANGED, "already drained: its startd is off"
    slots = startd.slots()
    answer = _evict(startd, slots) if action.evict else _let_finish(startd, slots, find_jobs)
    if answer[0] is Outcome.DONE:
        _collector_shows(startd.tools, startd.slot.machine, startd.slot.startd, True)
    return answer


def _evict(startd: Startd, slots: list[Slot]) -> Answer:
    if _has_drain_request(slots):
        if not _busy(slots):
            return Outcome.UNCHANGED, "already drained"
        startd.send(CancelDrain())
    startd.send(Drain(evict=True))
    return Outcome.DONE, f"evicting {_jobs_on(slots)}" if _busy(slots) else "it runs no job"


def _let_finish(startd: Startd, slots: list[Slot], find_jobs: FindJobs) -> Answer:
    if _has_drain_request(slots):
        return Outcome.UNCHANGED, f"already draining: {slots[0].ad.string('DrainReason')}"
    finishing = f"it takes no new job, and lets {_jobs_on(slots)} finish"
    was_retiring = _is_retiring(slots)
    if not was_retiring and startd.drain_if_harmless():
        return Outcome.DONE, finishing if _busy(slots) else "it runs no job"
    control = _control_of(startd)
    if control is None:
        problem = "its master is not in the collector, so it can be drained only by evicting"
        return Outcome.WRONG_STATE, problem
    if not was_retiring:
        if obstacle := _job_that_would_be_evicted(slots, find_jobs):
            return obstacle
        startd.retire()
        # Until the startd has closed, the master's signal would begin a shutdown that does evict.
        if not _wait_until(lambda: _has_closed(startd)):
            return Outcome.UNKNOWN, "it was told to retire its jobs, but shows no sign of it"
    # A startd that was retiring needs this too: a cancel may have told the master to restart it.
    control.keep_off(startd.address)
    return (Outcome.UNCHANGED if was_retiring else Outcome.DONE), finishing


def _cancel(name: str, startd: Startd | StartdControl) -> Answer:
    if isinstance(startd, StartdControl):
        startd.turn_on()
        if _collector_shows(startd.tools, startd.host, name, False):
            return Outcome.DONE, "its startd is on again"
        problem = "its master was told to start the startd, which has not reported yet"
        return Outcome.UNKNOWN, problem
    slots = startd.slots()
    if _is_retiring(slots):
        control = _control_of(startd)
        if control is None:
            return Outcome.WRONG_STATE, "it is shutting down, and has no master to start it again"
        control.turn_on()
        return Outcome.DONE, f"it will take jobs again after the end of {_jobs_on(slots)}"
    if not _has_drain_request(slots):
        return Outcome.UNCHANGED, "it is not draining"
    startd.send(CancelDrain())
    if _has_drain_request(startd.slots()):
        return Outcome.UNKNOWN, "the startd took the request, yet is still draining"
    _collector_shows(startd.tools, startd.slot.machine, startd.slot.startd, False)
    return Outcome.DONE, "it takes jobs again"


def _job_that_would_be_evicted(slots: list[Slot], find_jobs: FindJobs) -> Answer | None:
    """Find a job that limits its own retirement, which even a peaceful shutdown honours."""
    refs = []
    for slot in _busy(slots):
        with suppress(ValueError):
            refs.append(JobRef.parse(slot.ad.string("GlobalJobId").rpartition("#")[0]))
    listing = find_jobs(refs, _ENDS_RETIREMENT_EARLY)
    for job in listing.jobs:
        return Outcome.WRONG_STATE, (
            f"job {job.id} sets MaxJobRetirementTime, so any drain would evict it;"
            " wait for it, vacate it, or drain with eviction"
        )
    for feed in listing.failures:
        if feed.schedd is not None:
            return Outcome.UNKNOWN, f"not tried, as its jobs' schedd failed: {feed.problem}"
    return None


def _control_of(startd: Startd) -> StartdControl | None:
    on_its_host = startd_controls(startd.tools, startd.slot.machine)
    return next((each for each in on_its_host if each.startd_name() == startd.slot.startd), None)


def _busy(slots: list[Slot]) -> list[Slot]:
    return [slot for slot in slots if slot.is_claimed and slot.activity != "Idle"]


def _jobs_on(slots: list[Slot]) -> str:
    return pluralize(len(_busy(slots)), "running job")


def _has_drain_request(slots: list[Slot]) -> bool:
    return any(slot.ad.flag("Draining") for slot in slots)


def _are_closed(slots: list[Slot]) -> bool:
    """Whether no slot takes a job. Partitionable ones may show an old drain's START."""
    return all(slot.is_closed for slot in slots if not slot.is_partitionable)


def _is_retiring(slots: list[Slot]) -> bool:
    """Whether the startd is shutting down peacefully."""
    is_waiting = any(slot.activity == "Retiring" for slot in slots)
    return is_waiting and _are_closed(slots) and not _has_drain_request(slots)


def _has_closed(startd: Startd) -> bool:
    try:
        return _are_closed(startd.slots())
    except ToolError:
        return True  # The last job ended just then, and the startd has exited.


def _collector_shows(tools: Tools, host: str, name: str, is_draining: bool) -> bool:
    """Wait for the startd's report, so that the next look at the pool agrees with our answer."""

    def is_shown() -> bool:
        on_host = central_manager.slots(tools, Expr(f"Machine == {to_text(host)}"))
        slots = [slot for slot in on_host if slot.startd == name]
        return is_draining == (not slots or any(slot.is_draining for slot in slots))

    try:
        return _wait_until(is_shown)
    except ToolError:
        return False


def _wait_until(condition: Callable[[], bool]) -> bool:
    end = time.monotonic() + _CONFIRM_SECONDS
    while not condition():
        if time.monotonic() > end:
            return False
        time.sleep(0.3)
    return True
