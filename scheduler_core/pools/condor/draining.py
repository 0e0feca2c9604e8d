"""Draining machines without evicting their jobs.

condor_drain gives a job only its MaxJobRetirementTime, which is 0 on a stock pool and cannot be
raised from afar. It is therefore used only where it would harm no job. Any other busy startd is
shut down peacefully instead, and its master is told to leave it off.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import assert_never

from scheduler_core.classad import ClassAd, Expr, to_text
from scheduler_core.condor_cli import central_manager
from scheduler_core.condor_cli.schedd import Schedd
from scheduler_core.condor_cli.startd import Startd, StartdControl, startd_controls, stopped_startds
from scheduler_core.condor_cli.tools import BRIEF, Tools
from scheduler_core.model import Machine, Slot
from scheduler_core.model.actions import Answer, CancelDrain, Drain, MachineAction, Outcome, Result
from scheduler_core.model.drain_note import CANCELLED, KEEP, DrainNote
from scheduler_core.model.units import pluralize
from scheduler_core.policy.retirement import JobAds, drain_keeps_jobs, why_any_drain_evicts
from scheduler_core.pools.condor.cache.schedds import names_meant
from scheduler_core.pools.condor.job_actions import outcome_of
from scheduler_core.support.poller import at_once
from scheduler_core.support.waiting import wait_until
from scheduler_core.transport.runner import ToolError

#: In the message of each drain that is a peaceful shutdown.
SHUTS_DOWN = "its startd then exits, and a cancel waits for that"
IN_DEFRAG = "condor_defrag is draining it, and will put it back in service; cancel that first"

_CONFIRM_SECONDS = 15
_MOST_TRIES = 4
_NOT_DRAINING = Outcome.UNKNOWN, "the startd took the request, yet is not draining"
_WHEN_AND_WHO = ("sh", "-c", 'date +%s; echo "${SUDO_USER:-$(id -un)}"')


def drain_or_cancel(tools: Tools, action: MachineAction, names: Sequence[str]) -> list[Result]:
    """A name is only looked up, and never reaches a tool. Raises ToolError."""
    slots = central_manager.slots(tools, names=("Name", "Machine", "MyAddress", "SlotType"))
    machines: dict[str, Startd | StartdControl] = {**stopped_startds(startd_controls(tools), slots)}
    machines.update({slot.startd: Startd(tools, slot) for slot in slots if not slot.is_dynamic})
    meant = {name: names_meant(name, machines) for name in names}
    chosen = list(dict.fromkeys(found[0] for found in meant.values() if len(found) == 1))
    when, _, who = tools.runner.run(_WHEN_AND_WHO, seconds=BRIEF).out.strip().partition("\n")
    asked = DrainNote(who=who, since=int(when) if when.isdecimal() else None)
    schedds = cache(lambda: central_manager.addresses(tools, "schedd"))

    def act(name: str) -> Answer:
        try:
            match action:
                case Drain():
                    return _drain(machines[name], action, asked, schedds)
                case CancelDrain():
                    return _cancel(name, machines[name], asked)
            assert_never(action)
        except ToolError as error:
            return outcome_of(error), str(error)

    answers = dict(zip(chosen, at_once(act, chosen), strict=True))
    return [
        Result(name, *answers[found[0]]) if len(found) == 1 else no_such_machine(name, found)
        for name, found in meant.items()
    ]


def no_such_machine(name: str, candidates: list[str]) -> Result:
    choices = f"write {' or '.join(candidates)}" if candidates else ""
    return Result(name, Outcome.NOT_FOUND, choices or "the pool lists no such machine")


def _drain(
    startd: Startd | StartdControl,
    action: Drain,
    asked: DrainNote,
    schedds: Callable[[], Mapping[str, str]],
) -> Answer:
    if isinstance(startd, StartdControl):
        return Outcome.UNCHANGED, "already drained: its startd is off"
    note = action.note_by(asked.who, asked.since)
    outcome, message = _evict(startd, note) if action.evict else _let_finish(startd, note, schedds)
    if outcome is Outcome.DONE:
        _collector_shows(startd.tools, startd.slot.machine, startd.slot.startd, True)
    return outcome, message


def _evict(startd: Startd, note: DrainNote) -> Answer:
    slots = startd.slots()
    earlier, is_retiring = _note_of(slots), _is_retiring(slots)
    if _has_drain_request(slots):
        if not (_busy(slots) or earlier.is_defrag):
            return Outcome.UNCHANGED, "already drained"
        startd.send(CancelDrain())
    elif is_retiring and (control := _control_of(startd)):
        # It exits after the eviction, and a cancel or a restart would have it started again.
        control.keep_off(startd.address)
    if not (note.reason or earlier.reason == CANCELLED or earlier.is_defrag):
        note = note._replace(reason=earlier.reason)
    startd.send(Drain(evict=True), "-reason", note.text)
    if not (is_retiring or _has_drain_request(startd.slots())):
        return _NOT_DRAINING
    return Outcome.DONE, f"evicting {_jobs_on(slots)}" if _busy(slots) else "it runs no job"


def _let_finish(
    startd: Startd, note: DrainNote, schedds: Callable[[], Mapping[str, str]]
) -> Answer:
    reason = f"{KEEP} {note.text}"
    # A job that starts while the others are being checked holds the drain back, so we look again.
    for _ in range(_MOST_TRIES):
        slots = startd.slots()
        busy = _busy(slots)
        if _note_of(slots).is_defrag:
            return Outcome.WRONG_STATE, IN_DEFRAG
        if _has_drain_request(slots):
            return Outcome.UNCHANGED, f"already draining: {_note_of(slots).text}"
        if _is_retiring(slots):
            return _shut_down(startd, slots, note)
        try:
            jobs = job_ads(startd.tools, busy, schedds()) if busy else {}
        except ToolError as error:
            return Outcome.UNKNOWN, f"not tried, as its jobs' schedd failed: {error}"
        if problem := why_any_drain_evicts(busy, jobs):
            return Outcome.WRONG_STATE, problem
        if not drain_keeps_jobs(busy, jobs, reason):
            outcome, message = _shut_down(startd, slots, note)
        elif not startd.drain_gracefully(reason, [slot.global_job_id for slot in busy]):
            continue
        elif not _has_drain_request(startd.slots()):
            return _NOT_DRAINING
        else:
            outcome, message = Outcome.DONE, _finishing(slots) if busy else "it runs no job"
        if unread := sum(slot.global_job_id not in jobs for slot in busy):
            message += f"; {pluralize(unread, 'job')} in no queue of this pool could not be checked"
        return outcome, message
    return Outcome.WRONG_STATE, "new jobs kept starting while its jobs were checked; try again"


def job_ads(tools: Tools, busy: list[Slot], schedds: Mapping[str, str]) -> JobAds:
    """Ask every schedd that has a job there, even one that the source leaves out."""
    refs = list(filter(None, (slot.job_ref for slot in busy)))
    ads: list[ClassAd] = []
    for name in {ref.schedd for ref in refs}.intersection(schedds):
        numbers = [(ref.cluster, ref.proc) for ref in refs if ref.schedd == name]
        ads += Schedd(tools, name, schedds[name]).jobs(numbers)
    return {ad.string("GlobalJobId"): ad for ad in ads}


def _shut_down(startd: Startd, slots: list[Slot], note: DrainNote) -> Answer:
    control = _control_of(startd)
    if control is None:
        problem = "its master is not in the collector, so it can be drained only by evicting"
        return Outcome.WRONG_STATE, problem
    message = f"{_finishing(slots)}; {SHUTS_DOWN}"
    if not (was_retiring := _is_retiring(slots)):
        startd.retire()
        # Until the startd has closed, the master's signal would begin a shutdown that does evict.
        if not wait_until(lambda: _has_closed(startd), _CONFIRM_SECONDS):
            return Outcome.UNKNOWN, "it was told to retire its jobs, but shows no sign of it"
    # A startd that was retiring needs this too: a cancel may have told the master to restart it.
    control.keep_off(startd.address)
    if was_retiring and _note_of(slots).reason != CANCELLED:
        return Outcome.UNCHANGED, message
    try:
        startd.advertise(note)
    except ToolError as error:
        message += f"; only the audit has the reason, as {error}"
    return Outcome.DONE, message


def _cancel(name: str, startd: Startd | StartdControl, asked: DrainNote) -> Answer:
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
        with suppress(ToolError):  # The cancel stands without its note.
            startd.advertise(asked._replace(reason=CANCELLED))
        return Outcome.DONE, f"it will take jobs again after the end of {_jobs_on(slots)}"
    if not _has_drain_request(slots):
        return Outcome.UNCHANGED, "it is not draining"
    # A cancel just after the last job has ended would leave MaxJobRetirementTime stuck at 0.
    wait_until(lambda: not _is_about_to_complete(startd.slots()), _CONFIRM_SECONDS)
    startd.send(CancelDrain())
    if _has_drain_request(startd.slots()):
        return Outcome.UNKNOWN, "the startd took the request, yet is still draining"
    _collector_shows(startd.tools, startd.slot.machine, startd.slot.startd, False)
    return Outcome.DONE, "it takes jobs again"


def _control_of(startd: Startd) -> StartdControl | None:
    on_its_host = startd_controls(startd.tools, startd.slot.machine)
    return next((each for each in on_its_host if each.startd_name() == startd.slot.startd), None)


def _busy(slots: list[Slot]) -> list[Slot]:
    return [slot for slot in slots if slot.is_busy]


def _note_of(slots: list[Slot]) -> DrainNote:
    return Machine("", tuple(slots)).drain_note or DrainNote()


def _finishing(slots: list[Slot]) -> str:
    return f"it takes no new job, and lets {_jobs_on(slots)} finish"


def _jobs_on(slots: list[Slot]) -> str:
    return pluralize(len(_busy(slots)), "running job")


def _has_drain_request(slots: list[Slot]) -> bool:
    return any(slot.ad.flag("Draining") for slot in slots)


def _is_about_to_complete(slots: list[Slot]) -> bool:
    return not _busy(slots) and any(slot.activity == "Retiring" for slot in slots)


def _are_closed(slots: list[Slot]) -> bool:
    """Whether no slot takes a job. Partitionable ones may show an old drain's START."""
    return all(slot.is_closed for slot in slots if not slot.is_partitionable)


def _is_retiring(slots: list[Slot]) -> bool:
    """Whether the startd is shutting down peacefully."""
    is_waiting = any(slot.is_shutting_down and not slot.is_partitionable for slot in slots)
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
        return wait_until(is_shown, _CONFIRM_SECONDS)
    except ToolError:
        return False
