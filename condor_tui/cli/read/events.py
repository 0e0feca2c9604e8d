"""The `events` command."""

from collections.abc import Callable
from contextlib import suppress

from condor_tui.cli.invocation import Invocation
from condor_tui.cli.output.streams import ExitStatus, print_json, print_line, print_note
from condor_tui.sources.recordings import trail_of
from scheduler_core.model import JobId, JobRef
from scheduler_core.operations.lookup import JOB_PATTERN
from scheduler_core.pools import Refused
from scheduler_core.recording.events import Burst, Event, bursts, events_of
from scheduler_core.recording.moment import local_time


def events(run: Invocation) -> ExitStatus:
    recording = run.recording
    newest = recording.moment_at(None)
    (first, last), (since, until) = recording.span, run.period
    if until < first or since > newest.holds_until:
        raise Refused(f"that period is outside the recording, which runs {recording.span_in_words}")
    if 0 < since < first or newest.holds_until < min(until, run.now):
        print_note(f"The recording runs only {recording.span_in_words}.")
    assert run.source
    trail = trail_of(run.source, run.sample)
    found = events_of(recording, max(since, first - newest.interval), until, trail)
    if tests := list(map(_is_about, run.args.subjects)):
        found = [each for each in found if each.kind == "gap" or any(test(each) for test in tests)]
    lines = bursts(found) if run.args.bursts else [Burst([each]) for each in found]
    if run.args.json:
        print_json([_encoded(each) for each in lines])
        return ExitStatus.DONE
    for each in lines:
        print_line(f"{local_time(each.events[0].time)}  {each.events[0].kind:9}  {each.text}")
    if not lines:
        start, end = local_time(max(since, first)), local_time(max(since, min(until, last)))
        print_note(f"No event was recorded from {start} to {end}.")
    return ExitStatus.DONE


def _is_about(typed: str) -> Callable[[Event], bool]:
    with suppress(ValueError):
        ref = JobRef.parse(typed)

        def is_of_job(event: Event) -> bool:
            job = JobRef.parse(event.subject) if JOB_PATTERN.fullmatch(event.subject) else None
            return bool(
                job and ref.covers(JobId(job.cluster, job.proc or 0, job.schedd or ref.schedd))
            )

        return is_of_job
    start = f"{typed.lower()}."
    return lambda event: (
        event.owner == typed
        or any(
            f"{name.lower().replace('@', '.')}.".startswith(start.replace("@", "."))
            for name in (event.subject, event.machine)
        )
    )


def _encoded(burst: Burst) -> dict[str, object]:
    first, *others = burst.events
    subjects = {"subjects": [each.subject for each in burst.events]} if others else {}
    details = {"machine": first.machine or None, "owner": first.owner or None}
    named = {"time": first.time, "subject": first.subject, "kind": first.kind, "text": burst.text}
    return named | (subjects or details)
