"""The entries of a job's timeline, from its event log or from its ad."""

import re
from dataclasses import dataclass, replace
from enum import StrEnum

from scheduler_core.diagnosis.analysis.hold_reasons.explain import explain_reason
from scheduler_core.files.event_log import LogEvent
from scheduler_core.model import Job, JobStatus
from scheduler_core.model.program_exit import ProgramExit
from scheduler_core.model.units import LAST_DATE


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
    ERROR = "trouble"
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
    #: "log", "ad", "audit" or "recording".
    source: str = "ad"


# The kinds of the events whose lines give a reason, by event code.
_PLAIN_EVENTS = {
    **dict.fromkeys((2, 7, 18, 21), EntryKind.ERROR),
    **dict.fromkeys((4, 24), EntryKind.EVICTED),
    **dict.fromkeys((22, 26), EntryKind.DISCONNECTED),
    **dict.fromkeys((23, 25), EntryKind.RECONNECTED),
    9: EntryKind.REMOVED,
    12: EntryKind.HELD,
    13: EntryKind.RELEASED,
}
# In events of these kinds, the first line is a reason in anybody's words.
_GIVEN_REASONS = (EntryKind.HELD, EntryKind.RELEASED, EntryKind.REMOVED)
_BARE_EVENTS = {0: EntryKind.SUBMITTED, 10: EntryKind.SUSPENDED, 11: EntryKind.RESUMED}
_EXECUTE, _EVICTED, _TERMINATED, _GRID_SUBMIT, _TRANSFER = 1, 4, 5, 27, 40
_LONGEST_DETAIL = 400


def entry_of(event: LogEvent, success: int = 0) -> TimelineEntry | None:
    """The event's entry; None if it makes none, as a new figure for memory does not."""
    found = _kind_and_detail(event, success)
    return TimelineEntry(event.time, *found, source="log") if found else None


def _kind_and_detail(event: LogEvent, success: int) -> tuple[EntryKind, str] | None:
    text = "\n".join((event.title, *event.lines))
    if event.code in _BARE_EVENTS:
        return _BARE_EVENTS[event.code], ""
    if event.code == _EXECUTE:
        patterns = (r"SlotName: (\S+)", r"alias=([^&>]+)", r"host: <?([^?>\n]+)")
        places = (found[1] for each in patterns if (found := re.search(each, text)))
        return EntryKind.STARTED, _on(next(places, ""))
    if event.code in (_TERMINATED, _EVICTED) and event.exit:
        kind, detail = _ending(event.exit, success)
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
        return kind, _reason(event) or event.title * (kind is EntryKind.ERROR)
    return None


def _reason(event: LogEvent) -> str:
    given = int(_PLAIN_EVENTS[event.code] in _GIVEN_REASONS)
    reason = "; ".join([*event.lines[:given], *replace(event, lines=event.lines[given:]).remarks])
    code, subcode = event.reason_codes
    reason = _in_plain_words(code, subcode, reason) if code else reason
    return f"{reason} (code {code}/{subcode})" if reason and code else reason


def _in_plain_words(code: int, subcode: int, reason: str) -> str:
    """A failure with a file as `why` words it. Any other reason is plain enough as it stands."""
    explained = explain_reason(code, subcode, reason)
    return explained.phrase(_LONGEST_DETAIL) if explained.facts.file else reason


def _reason_in_ad(job: Job, name: str) -> str:
    codes = (job.ad.integer(f"{name}Code"), job.ad.integer(f"{name}SubCode"))
    return _in_plain_words(*codes, job.ad.string(name))


def _on(place: str) -> str:
    return f"on {place}" if place else ""


def _ending(how: ProgramExit, success: int) -> tuple[EntryKind, str]:
    return EntryKind.FINISHED if how == ProgramExit(success) else EntryKind.FAILED, str(how)


def entries_in_ad(job: Job) -> list[TimelineEntry]:
    """The entries that the job's ad shows, which keeps only the latest date of each kind."""
    ad = job.ad
    place = _on(ad.string("RemoteHost") or ad.string("LastRemoteHost"))
    matched = ad.integer("LastMatchTime") or ad.integer("JobCurrentStartDate")
    began = ad.integer("JobCurrentStartExecutingDate")
    earlier = {ad.integer("JobStartDate"), ad.integer("JobLastStartDate")}
    # A start date marks a claim, so the latest run's would say the same as `matched`.
    earlier = {at for at in earlier if at < min(matched, ad.integer("JobCurrentStartDate"))}
    vacated = _reason_in_ad(job, "VacateReason")
    entries = [
        TimelineEntry(ad.integer("QDate"), EntryKind.SUBMITTED),
        *(TimelineEntry(at, EntryKind.MATCHED) for at in earlier),
        TimelineEntry(matched, EntryKind.MATCHED, place.replace("on ", "to ", 1)),
        TimelineEntry(began, EntryKind.STARTED, place if began >= matched else ""),
    ]
    eviction = TimelineEntry(ad.integer("LastVacateTime"), EntryKind.EVICTED, vacated)
    # Within one second, an eviction comes before a run that it has not ended.
    has_run_since = job.status.is_on_a_slot or job.status is JobStatus.COMPLETED
    entries.insert(-2 if has_run_since else len(entries), eviction)
    if change := last_change(job):
        entries.append(TimelineEntry(ad.integer("EnteredCurrentStatus"), *change))
    dated = (entry for entry in entries if 0 < entry.time < LAST_DATE)
    return sorted(dated, key=lambda entry: entry.time)


def last_change(job: Job) -> tuple[EntryKind, str] | None:
    ad = job.ad
    match job.status:
        case JobStatus.HELD:
            return EntryKind.HELD, _reason_in_ad(job, "HoldReason")
        case JobStatus.REMOVED:
            return EntryKind.REMOVED, ad.string("RemoveReason")
        case JobStatus.SUSPENDED:
            return EntryKind.SUSPENDED, ""
        case JobStatus.IDLE if ad.integer("LastJobStatus") == JobStatus.HELD:
            return EntryKind.RELEASED, ad.string("ReleaseReason")
        case JobStatus.COMPLETED if how := ProgramExit.of(ad):
            return _ending(how, ad.integer("JobSuccessExitCode"))
        case JobStatus.COMPLETED:
            return EntryKind.FINISHED, ""
    return None
