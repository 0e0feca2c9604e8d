"""The commands that follow one job: tail and timeline."""

import sys
import time
from codecs import getincrementaldecoder
from io import IncrementalNewlineDecoder

from condor_tui.cli.invocation import Invocation
from condor_tui.cli.output.streams import (
    ExitStatus,
    print_json,
    print_line,
    print_note,
    print_table,
)
from condor_tui.columns.timeline import TIMELINE_COLUMNS, Stage, stages_of
from condor_tui.common.safe_text import escape_controls
from condor_tui.sources.recordings import trail_of
from scheduler_core.job_log.tail import FileTail, is_over, job_throttle, latest
from scheduler_core.job_log.timeline import TimelineBuilder
from scheduler_core.model import Job
from scheduler_core.operations.lookup import job_ref, one_job, queued_or_finished
from scheduler_core.pools import BadRequest, Pool, Unreachable
from scheduler_core.pools.pool import NotWritten, Stream
from scheduler_core.recording.waits import in_words

_SHORTEST_POLL_SECONDS = 1


def _job(run: Invocation) -> tuple[Job, float]:
    """The named job, from the queue or the history, and the pool's time."""
    ref = job_ref(run.args.job)
    listing = queued_or_finished(run.pool, ref)
    if not (listing.jobs or listing.failures):
        raise BadRequest(f"there is no job {ref} in the queue or the history")
    return one_job(ref, listing), listing.time


def timeline(run: Invocation) -> ExitStatus:
    job, now = _job(run)
    # A finished job's ad has the time of its last update, and not the time now.
    # A sample has only just begun, so none of its jobs has a recorded wait.
    has_waits = run.is_past or (run.pool.info.is_live and not run.sample)
    trail = trail_of(run.source, run.sample) if run.source and run.is_past else None
    builder = TimelineBuilder(run.pool, run.recording if has_waits else None, trail)
    result = builder.timeline(job, 0 if is_over(job) or run.is_past else now - time.time())
    stages = stages_of(result, now)
    if run.args.json:
        steps = [_in_json(stage) for stage in stages]
        waits = [
            {"time": int(start), "seconds": round(end - start), "reason": reason}
            for start, end, reason in result.waits
        ]
        partial = result.gap or None
        print_json({"job": str(job.id), "partial": partial, "steps": steps, "waits": waits})
        return ExitStatus.DONE
    print_table(TIMELINE_COLUMNS, stages, now)
    if result.waits:
        print_line()
        print_line(f"As far as it was recorded, it waited {in_words(result.waits)}.")
    if result.gap:
        print_note(f"Partial. {result.gap}")
    return ExitStatus.DONE


def _in_json(stage: Stage) -> dict[str, object]:
    step = stage.step
    return {
        "time": int(step.time),
        "step": step.kind.value,
        "seconds": None if stage.seconds is None else round(stage.seconds),
        "by": step.by or None,
        "detail": step.detail,
        "source": step.source,
    }


def tail(run: Invocation) -> ExitStatus:
    job, _ = _job(run)
    follower, write = FileTail(run.pool, Stream(run.args.stream)), _Writer()
    try:
        follower.catch_up(job)
    except (NotWritten, Unreachable) as error:
        if is_over(job) or not run.args.follow:
            raise
        print_note(f"{error}; waiting for it")
    whole = follower.kept.removesuffix(b"\n")
    earlier, *lines = whole.rsplit(b"\n", run.args.lines)
    has_enough = len(lines) == run.args.lines
    write(follower.kept[len(earlier) + 1 :] if has_enough else follower.kept)
    if follower.is_cut and not has_enough:
        print_note(f"only the end of {follower.place} was read")
    if run.args.follow:
        _follow(run.pool, job, follower, write)
    write(b"", is_last=True)
    return ExitStatus.DONE


def _follow(pool: Pool, job: Job, follower: FileTail, write: "_Writer") -> None:
    throttle, last_problem = job_throttle(_SHORTEST_POLL_SECONDS), ""
    throttle.due_in(throttle.shortest)
    while not is_over(job) or follower.unread:
        if not follower.unread:
            time.sleep(throttle.seconds_left)
        throttle.begin()
        breaks, is_first = follower.breaks, not follower.place
        job = job if follower.unread else latest(pool, job)
        try:
            new_bytes, last_problem = follower.read(job), ""
        except NotWritten:
            follower.begin_again()
            continue
        except Unreachable as error:
            if is_over(job) or follower.unread:
                raise
            # The sandbox goes with the run, which may have ended since the job was read.
            if str(error) != last_problem and latest(pool, job).status is job.status:
                print_note(f"{error}; trying again")
            last_problem = str(error)
            continue
        finally:
            throttle.finish()
        if follower.breaks != breaks:
            print_note(f"{follower.place} does not go on from what was printed; here is its end")
        elif is_first and follower.is_cut:
            print_note(f"only the end of {follower.place} was read")
        write(new_bytes)


class _Writer:
    """Writes bytes unchanged to a pipe, and without control characters to a terminal."""

    def __init__(self) -> None:
        # A read may end inside a character, or between CR and LF.
        characters = getincrementaldecoder("utf-8")("surrogateescape")
        self._decoder = IncrementalNewlineDecoder(characters, translate=False)

    def __call__(self, data: bytes, *, is_last: bool = False) -> None:
        if sys.stdout.isatty():
            text = self._decoder.decode(data, is_last).replace("\r\n", "\n").expandtabs()
            sys.stdout.write(escape_controls(text, keep_lines=True))
        else:
            sys.stdout.buffer.write(data)
        sys.stdout.flush()
