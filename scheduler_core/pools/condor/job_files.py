"""Where HTCondor has a job's files: in its sandbox while it runs, or else on its submit machine."""

from functools import cache, cached_property

from scheduler_core.classad import Expr, to_text
from scheduler_core.classad.values import to_bytes
from scheduler_core.condor_cli.constraints import constraint_words
from scheduler_core.condor_cli.schedd import Schedd
from scheduler_core.condor_cli.tools import BRIEF, Tools, error_text
from scheduler_core.model import Job, JobStatus
from scheduler_core.pools.pool import FilePart, NotWritten, Refused, Stream, Unreachable
from scheduler_core.pools.read_job_file import path_of, read_job_file
from scheduler_core.transport.runner import ToolError

# condor_tail has no offsets, so each look sends this much again.
_SANDBOX_BYTES = 128 * 1024
# A starter may not answer for ten seconds as its job starts.
_SANDBOX_SECONDS = 30
_SUFFIXES = {Stream.OUTPUT: "Out", Stream.ERROR: "Err"}


class JobFiles:
    def __init__(self, tools: Tools) -> None:
        self._tools = tools
        self._domain_of = cache(self._ask_for_domain)

    def read(
        self, schedd: Schedd, host: str, job: Job, stream: Stream, start: int, limit: int
    ) -> FilePart:
        """Read part of a job's file. `host` is the schedd's machine."""
        path = path_of(job, stream)
        try:
            if self._is_in_sandbox(job, stream):
                return _from_sandbox(schedd, job, stream, min(limit, _SANDBOX_BYTES))
            places = {host.lower(), job.ad.string("FileSystemDomain").lower()}
            # A file of the same name here would be another file.
            if schedd.address is not None and places.isdisjoint(self._own_places):
                raise Refused(f"{path} is on {host}; open that machine with --ssh to read it")
        except ToolError as error:
            raise Unreachable(f"the {stream} of job {job.id} cannot be read: {error}") from None
        return read_job_file(self._tools.runner, job, stream, start, limit)

    @cached_property
    def _own_places(self) -> list[str]:
        words = ["condor_config_val", "FULL_HOSTNAME", "FILESYSTEM_DOMAIN"]
        return self._tools.runner.run(words, seconds=BRIEF).out.lower().split()

    def _is_in_sandbox(self, job: Job, stream: Stream) -> bool:
        """Whether condor_tail can get the file. For one that is not there, it retries for ever."""
        ad, suffix = job.ad, _SUFFIXES.get(stream)
        is_running = job.status in (JobStatus.RUNNING, JobStatus.SUSPENDED) and job.needs_slot
        if not (is_running and suffix) or ad.flag(f"Stream{suffix}"):
            return False
        if ad.value(f"Transfer{suffix}") is False:
            return False
        transfer = ad.string("ShouldTransferFiles").upper()
        if transfer == "IF_NEEDED":
            machine = ad.string("RemoteHost").rpartition("@")[2]
            return self._domain_of(machine) != ad.string("FileSystemDomain").lower()
        return transfer == "YES"

    def _ask_for_domain(self, machine: str) -> str | None:
        wanted = Expr(f"Machine == {to_text(machine)}")
        words = (*constraint_words(wanted), "-limit", "1")
        ads = self._tools.ads("condor_status", *words, attributes=["FileSystemDomain"])
        return ads[0].string("FileSystemDomain").lower() if ads else None


def _from_sandbox(schedd: Schedd, job: Job, stream: Stream, limit: int) -> FilePart:
    if job.ad.flag("TransferringInput"):
        raise NotWritten(f"job {job.id} has no {stream} yet, as its input is still being sent")
    which = ["-stderr"] if stream is Stream.ERROR else []
    number = f"{job.id.cluster}.{job.id.proc}"
    words = (*schedd.target(), "-maxbytes", str(limit), *which, number)
    done = schedd.tools.attempt("condor_tail", *words, seconds=_SANDBOX_SECONDS)
    if "not authorized" in done.err:
        who = "only its owner and the queue's super users may look there"
        raise Refused(f"the {stream} of job {job.id} is in its sandbox, and {who}")
    if done.status:
        raise ToolError(f"condor_tail: {error_text(done)}")
    data, place = to_bytes(done.out), f"the sandbox on {job.ad.string('RemoteHost')}"
    if len(data) < limit:
        return FilePart(place=place, data=data, start=0, size=len(data))
    return FilePart(place=place, data=data, start=None, size=None)
