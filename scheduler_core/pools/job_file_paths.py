"""The files that a job's ad names for its output, its error and its event log."""

import os

from scheduler_core.model import Job
from scheduler_core.pools.pool import FilePart, NotWritten, Refused, Stream, Unreachable
from scheduler_core.transport.read_file import read_part
from scheduler_core.transport.runner import Runner, ToolError

_ATTRIBUTES = {
    Stream.OUTPUT: ("Out",),
    Stream.ERROR: ("Err",),
    Stream.LOG: ("UserLog", "DAGManNodesLog"),
}


def path_of(job: Job, stream: Stream) -> str:
    """The file's absolute path. Raises Refused if the job keeps no such file."""
    for name in _ATTRIBUTES[stream]:
        # HTCondor fills in a name's $$() at the match, and keeps the result beside it.
        path = job.ad.string(f"MATCH_EXP_{name}") or job.ad.string(name)
        if path not in ("", os.devnull):
            return os.path.join("/", job.ad.string("Iwd"), path)
    raise Refused(f"job {job.id} keeps no {stream}: its submit file needs `{stream} = FILE`")


def read_job_file(
    runner: Runner, job: Job, stream: Stream, start: int, limit: int, *, by_uid: bool = False
) -> FilePart:
    """Read on `runner`'s machine. `by_uid` trusts OwnerUid, which in HTCondor anybody can set."""
    path = path_of(job, stream)
    owner = job.ad.integer("OwnerUid") if by_uid and "OwnerUid" in job.ad else job.owner
    try:
        part = read_part(runner, owner, path, start, limit)
    except FileNotFoundError:
        state = "does not exist" if job.status.is_finished else "has not been made yet"
        raise NotWritten(f"{path} {state}") from None
    except OSError as error:
        raise Refused(f"{path} is not shown: {error}") from None
    except ToolError as error:
        raise Unreachable(f"{path} cannot be read: {error}") from None
    return FilePart(place=path, data=part.data, start=part.start, size=part.size)
