"""The steps of a job's life, as its event log or its ad tells them."""

import re
import signal
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum

from scheduler_core.job_log.event_reader import Event
from scheduler_core.model import Job, JobStatus


class Kind(StrEnum):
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
class Step:
    time: float
    kind: Kind
    detail: str = ""
    #: Who acted, if the audit trail knows.
    by: str = ""
    #: "log", "ad" or "audit".
    source: str = "ad"


# Those whose lines say why.
_PLAIN_EVENTS = {
    2: Kind.TROUBLE, 4: Kind.EVICTED, 7: Kind.TROUBLE, 9: Kind.REMOVED, 12: Kind.HELD,
    13: Kind.RELEASED, 18: Kind.TROUBLE, 21: Kind.TROUBLE, 22: Kind.DISCONNECTED,
    23: Kind.RECONNECTED, 24: Kind.EVICTED, 25: Kind.RECONNECTED, 26: Kind.DISCONNECTED,
}  # fmt: skip
# The first line of these is a reason in anybody's words.
_GIVEN_REASONS = (Kind.HELD, Kind.RELEASED, Kind.REMOVED)
_BARE_EVENTS = {0: Kind.SUBMITTED, 10: Kind.SUSPENDED, 11: Kind.RESUMED}
_EXECUTE, _EVICTED, _TERMINATED, _GRID_SUBMIT, _TRANSFER = 1, 4, 5, 27, 40
_EXIT = re.compile(r"^\(\d\) \w+ termination \((return value|signal) (-?\d{1,10})\)", re.MULTILINE)
_BOOKKEEPING = re.compile(
    r"\(\d\) |Usr \d|[\d.]+ +- |Partitionable Resources|\S+( \(\w+\))? {2,}:|Code 0 Subcode 0"
    r"|\w+ (address|addr): |Job terminated (by|of) "
)
_LAST_DATE = 2**35


def success_code(job: Job) -> int:
    return job.ad.integer("JobSuccessExitCode")


def step_of(event: Event, success: int = 0) -> Step | None:
    """None for an event that is no step, such as a new figure for memory."""
    told = _told(event, success)
    return Step(event.time, *told, source="log") if told else None


def _told(event: Event, success: int) -> tuple[Kind, str] | None:
    text = "\n".join((event.title, *event.lines))
    if event.code in _BARE_EVENTS:
        return _BARE_EVENTS[event.code], ""
    if event.code == _EXECUTE:
        patterns = (r"SlotName: (\S+)", r"alias=([^&>]+)", r"host: <?([^?>\n]+)")
        places = (found[1] for each in patterns if (found := re.search(each, text)))
        return Kind.STARTED, _on(next(places, ""))
    if event.code in (_TERMINATED, _EVICTED) and (how := _EXIT.search(text)):
        kind, detail = _ending(int(how[2]), how[1] == "signal", success)
        # A run that ends by itself is logged as an eviction, if the job is to run again.
        if event.code == _EVICTED:
            detail = f"{detail}, and queued again: {_reason(event)}".removesuffix(": ")
        return kind, detail
    if event.code == _TERMINATED:
        return Kind.FINISHED, ""
    if event.code == _GRID_SUBMIT:
        return Kind.MATCHED, "; ".join(event.lines[:1])
    if event.code == _TRANSFER and event.title.startswith("Started"):
        return Kind.INPUT if "input" in event.title else Kind.OUTPUT, ""
    if event.code in _PLAIN_EVENTS:
        kind = _PLAIN_EVENTS[event.code]
        return kind, _reason(event) or event.title * (kind is Kind.TROUBLE)
    return None


def _reason(event: Event) -> str:
    given = int(_PLAIN_EVENTS[event.code] in _GIVEN_REASONS)
    rest = (line for line in event.lines[given:] if not _BOOKKEEPING.match(line))
    reason = "; ".join([*event.lines[:given], *rest]).removeprefix("Reason: ")
    return re.sub(r"; Code (\d+) Subcode (-?\d+)", r" (code \1/\2)", reason)


def _on(place: str) -> str:
    return f"on {place}" if place else ""


def _ending(number: int, is_signal: bool, success: int) -> tuple[Kind, str]:
    if not is_signal:
        return Kind.FINISHED if number == success else Kind.FAILED, f"exit code {number}"
    with suppress(ValueError):
        return Kind.FAILED, f"killed by signal {number} ({signal.Signals(number).name})"
    return Kind.FAILED, f"killed by signal {number}"


def steps_in_ad(job: Job) -> list[Step]:
    """An ad keeps only the latest date of each kind."""
    ad = job.ad
    place = _on(ad.string("RemoteHost") or ad.string("LastRemoteHost"))
    matched = ad.integer("LastMatchTime") or ad.integer("JobCurrentStartDate")
    began = ad.integer("JobCurrentStartExecutingDate")
    earlier = {ad.integer("JobStartDate"), ad.integer("JobLastStartDate")}
    # These mark a claim, so for the latest run they would say the same as `matched`.
    earlier = {at for at in earlier if at < min(matched, ad.integer("JobCurrentStartDate"))}
    steps = [
        Step(ad.integer("QDate"), Kind.SUBMITTED),
        *(Step(at, Kind.MATCHED) for at in earlier),
        Step(matched, Kind.MATCHED, place.replace("on ", "to ", 1)),
        Step(began, Kind.STARTED, place if began >= matched else ""),
        Step(ad.integer("LastVacateTime"), Kind.EVICTED, ad.string("VacateReason")),
    ]
    if change := last_change(job):
        steps.append(Step(ad.integer("EnteredCurrentStatus"), *change))
    dated = (step for step in steps if 0 < step.time < _LAST_DATE)
    return sorted(dated, key=lambda step: step.time)


def last_change(job: Job) -> tuple[Kind, str] | None:
    ad = job.ad
    match job.status:
        case JobStatus.HELD:
            return Kind.HELD, ad.string("HoldReason")
        case JobStatus.REMOVED:
            return Kind.REMOVED, ad.string("RemoveReason")
        case JobStatus.SUSPENDED:
            return Kind.SUSPENDED, ""
        case JobStatus.IDLE if ad.integer("LastJobStatus") == JobStatus.HELD:
            return Kind.RELEASED, ad.string("ReleaseReason")
        case JobStatus.COMPLETED if ad.flag("ExitBySignal"):
            return _ending(ad.integer("ExitSignal"), True, success_code(job))
        case JobStatus.COMPLETED if "ExitCode" in ad:
            return _ending(ad.integer("ExitCode"), False, success_code(job))
        case JobStatus.COMPLETED:
            return Kind.FINISHED, ""
    return None
