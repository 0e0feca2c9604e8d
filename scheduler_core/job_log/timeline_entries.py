"""The steps of a job's life, as its event log or its ad tells them."""

import re
import signal
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum

from scheduler_core.job_log.event_reader import LogEvent
from scheduler_core.model import Job, JobStatus


class EntryKind(StrEnum):
    SUBMITTED = "submitted"
    MATCHED = "matched"
    INPUT = "sending input"
    STARTED = "started"
    OUTPUT = "sending output"
    SUSPENDED = "suspended"
    RESUMED = "resumed"
    EVICTED = "evicted"
    HELD = "held"
    RELEASED = "released"
    EDITED = "edited"
    TROUBLE = "trouble"
    DISCONNECTED = "disconnected"
    RECONNECTED = "reconnected"
    FINISHED = "finished"
    FAILED = "failed"
    REMOVED = "removed"


@dataclass(frozen=True, slots=True)
class TimelineEntry:
    time: float
    kind: EntryKind
    detail: str = ""
    #: Who acted, if the audit trail knows.
    by: str = ""
    #: "log", "ad" or "audit".
    source: str = "ad"


# Those whose lines say why.
_PLAIN_EVENTS = {
    2: EntryKind.TROUBLE, 4: EntryKind.EVICTED, 7: EntryKind.TROUBLE, 9: EntryKind.REMOVED, 12: EntryKind.HELD,
    13: EntryKind.RELEASED, 18: EntryKind.TROUBLE, 21: EntryKind.TROUBLE, 22: EntryKind.DISCONNECTED,
    23: EntryKind.RECONNECTED, 24: EntryKind.EVICTED, 25: EntryKind.RECONNECTED, 26: EntryKind.DISCONNECTED,
}  # fmt: skip
# The first line of these is a reason in anybody's words.
_GIVEN_REASONS = (EntryKind.HELD, EntryKind.RELEASED, EntryKind.REMOVED)
_BARE_EVENTS = {0: EntryKind.SUBMITTED, 10: EntryKind.SUSPENDED, 11: EntryKind.RESUMED}
_EXECUTE, _EVICTED, _TERMINATED, _GRID_SUBMIT, _TRANSFER = 1, 4, 5, 27, 40
_EXIT = re.compile(r"^\(\d\) \w+ termination \((return value|signal) (-?\d{1,10})\)", re.MULTILINE)
_BOOKKEEPING = re.compile(
    r"\(\d\) |Usr \d|[\d.]+ +- |Partitionable Resources|\S+( \(\w+\))? {2,}:|Code 0 Subcode 0"
    r"|\w+ (address|addr): |Job terminated (by|of) "
)
_LAST_DATE = 2**35


def success_code(job: Job) -> int:
    return job.ad.integer("JobSuccessExitCode")


def step_of(event: LogEvent, success: int = 0) -> TimelineEntry | None:
    """None for an event that is no step, such as a new figure for memory."""
    told = _told(event, success)
    return TimelineEntry(event.time, *told, source="log") if told else None


def _told(event: LogEvent, success: int) -> tuple[EntryKind, str] | None:
    text = "\n".join((event.title, *event.lines))
    if event.code in _BARE_EVENTS:
        return _BARE_EVENTS[event.code], ""
    if event.code == _EXECUTE:
        patterns = (r"SlotName: (\S+)", r"alias=([^&>]+)", r"host: <?([^?>\n]+)")
        places = (found[1] for each in patterns if (found := re.search(each, text)))
        return EntryKind.STARTED, _on(next(places, ""))
    if event.code in (_TERMINATED, _EVICTED) and (how := _EXIT.search(text)):
        kind, detail = _ending(int(how[2]), how[1] == "signal", success)
        # A run that ends by itself is logged as an eviction, if the job is to run again.
        if event.code == _EVICTED:
            detail = f"{detail}, and queued again: {_reason(event)}".removesuffix(": ")
        return kind, detail
    if event.code == _TERMINATED:
        return EntryKind.FINISHED, ""
    if event.code == _GRID_SUBMIT:
        return EntryKind.MATCHED, "; ".join(event.lines[:1])
    if event.code == _TRANSFER and event.title.startswith("Started"):
        return EntryKind.INPUT if "input" in event.title else EntryKind.OUTPUT, ""
    if event.code in _PLAIN_EVENTS:
        kind = _PLAIN_EVENTS[event.code]
        return kind, _reason(event) or event.title * (kind is EntryKind.TROUBLE)
    return None


def _reason(event: LogEvent) -> str:
    given = int(_PLAIN_EVENTS[event.code] in _GIVEN_REASONS)
    rest = (line for line in event.lines[given:] if not _BOOKKEEPING.match(line))
    reason = "; ".join([*event.lines[:given], *rest]).removeprefix("Reason: ")
    return re.sub(r"; Code (\d+) Subcode (-?\d+)", r" (code \1/\2)", reason)


def _on(place: str) -> str:
    return f"on {place}" if place else ""


def _ending(number: int, is_signal: bool, success: int) -> tuple[EntryKind, str]:
    if not is_signal:
        return EntryKind.FINISHED if number == success else EntryKind.FAILED, f"exit code {number}"
    with suppress(ValueError):
        return EntryKind.FAILED, f"killed by signal {number} ({signal.Signals(number).name})"
    return EntryKind.FAILED, f"killed by signal {number}"


def steps_in_ad(job: Job) -> list[TimelineEntry]:
    """An ad keeps only the latest date of each kind."""
    ad = job.ad
    place = _on(ad.string("RemoteHost") or ad.string("LastRemoteHost"))
    matched = ad.integer("LastMatchTime") or ad.integer("JobCurrentStartDate")
    began = ad.integer("JobCurrentStartExecutingDate")
    earlier = {ad.integer("JobStartDate"), ad.integer("JobLastStartDate")}
    # These mark a claim, so for the latest run they would say the same as `matched`.
    earlier = {at for at in earlier if at < min(matched, ad.integer("JobCurrentStartDate"))}
    steps = [
        TimelineEntry(ad.integer("QDate"), EntryKind.SUBMITTED),
        *(TimelineEntry(at, EntryKind.MATCHED) for at in earlier),
        TimelineEntry(matched, EntryKind.MATCHED, place.replace("on ", "to ", 1)),
        TimelineEntry(began, EntryKind.STARTED, place if began >= matched else ""),
        TimelineEntry(ad.integer("LastVacateTime"), EntryKind.EVICTED, ad.string("VacateReason")),
    ]
    if change := last_change(job):
        steps.append(TimelineEntry(ad.integer("EnteredCurrentStatus"), *change))
    dated = (step for step in steps if 0 < step.time < _LAST_DATE)
    return sorted(dated, key=lambda step: step.time)


def last_change(job: Job) -> tuple[EntryKind, str] | None:
    ad = job.ad
    match job.status:
        case JobStatus.HELD:
            return EntryKind.HELD, ad.string("HoldReason")
        case JobStatus.REMOVED:
            return EntryKind.REMOVED, ad.string("RemoveReason")
        case JobStatus.SUSPENDED:
            return EntryKind.SUSPENDED, ""
        case JobStatus.IDLE if ad.integer("LastJobStatus") == JobStatus.HELD:
            return EntryKind.RELEASED, ad.string("ReleaseReason")
        case JobStatus.COMPLETED if ad.flag("ExitBySignal"):
            return _ending(ad.integer("ExitSignal"), True, success_code(job))
        case JobStatus.COMPLETED if "ExitCode" in ad:
            return _ending(ad.integer("ExitCode"), False, success_code(job))
        case JobStatus.COMPLETED:
            return EntryKind.FINISHED, ""
    return None
