"""Our jobs in one schedd's queue. They are read as the daemon, and changed as their owners."""

import grp
import os
import pwd
import re
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from scheduler_core.backends.as_user import credentials_of
from scheduler_core.backends.htcondor.submit_description import Settings, description
from scheduler_core.backends.htcondor.tracked_run import RECALLED, WATCHED, RemoteJob
from scheduler_core.classad import Expr, to_text
from scheduler_core.condor_cli.central_manager import schedd_ads
from scheduler_core.condor_cli.constraints import id_constraints
from scheduler_core.condor_cli.schedd import Key, Schedd
from scheduler_core.condor_cli.tools import LONG, Denied, Tools, error_text, failure
from scheduler_core.model import JobStatus
from scheduler_core.policy.routing import POOL_TAG, RouteTarget
from scheduler_core.transport.runner import Completed, LocalRunner, ToolError

_SUBMITTED = re.compile(r"^(\d+)\.0 - \1\.(\d+)$", re.MULTILINE)
_WARNING = re.compile(r"^warning:.*\n(?:\s.*\n)*", re.IGNORECASE | re.MULTILINE)
_FULL = re.compile(r"MAX_JOBS_\w+")
_FILE_ERROR = re.compile(r"failed for target job \S+ (?:.*(?:Error|first failure): )?(.*)")
_IDS_PER_CALL = 1000
#: The deadline of one upload or download.
_TRANSFER_SECONDS = 4 * 3600
_SHARED_VARIABLES = ("PATH", "CONDOR_CONFIG")


class JobRejected(Denied):
    """The schedd refuses one of the jobs."""


class QueueFull(Denied):
    """The schedd takes no more jobs for now."""


class RemoteQueue:
    """One schedd's queue, reached through HTCondor's tools. Its methods raise ToolError."""

    def __init__(self, destination: RouteTarget, token: str) -> None:
        self._destination = destination
        self._is_ours = f"{POOL_TAG} =?= {to_text(token)}"
        self._tools = Tools(LocalRunner(), destination.pool)
        self._schedd: Schedd | None = None
        #: The group that the owners' tools run with, if not their own.
        self.unix_group = ""

    def jobs(self) -> list[RemoteJob]:
        try:
            ads = self._found().jobs(None, Expr(self._is_ours), attributes=WATCHED)
        except ToolError:
            # A schedd that restarts may come back at another address.
            self._schedd = None
            raise
        return [RemoteJob.of(ad) for ad in ads]

    def departed(self, keys: Collection[Key]) -> list[RemoteJob]:
        """Look jobs up in the history, which a schedd need not keep."""
        with suppress(ToolError):
            ads = self._found().history(keys, Expr(self._is_ours), len(keys)) if keys else []
            return [RemoteJob.of(ad) for ad in ads]
        return []

    def submit(self, uid: int, jobs: Sequence[Settings], *, spool: bool) -> list[Key]:
        """Submit all or none. Raises Denied if refused; after other errors they may be there."""
        run_tool = self._transfer if spool else self._as
        words = (*["-spool"] * spool, "-terse", "-")
        done = run_tool(uid, "condor_submit", *words, stdin=description(jobs))
        match = _SUBMITTED.search(done.out)
        if not done.status and match and int(match[2]) + 1 == len(jobs):
            return [(int(match[1]), proc) for proc in range(len(jobs))]
        done = Completed(done.status, done.out, _WARNING.sub("", done.err))
        if limit := _FULL.search(done.err):
            raise QueueFull(f"it is at its {limit[0]}")
        raise JobRejected(self._fault_of_job("condor_submit", done))

    def download(self, uid: int, key: Key, folder: str, lock: int) -> str:
        """Fetch a spooled job's output, and flush its folder. Returns why not, if that fails.

        The tool inherits `lock`, since it would outlive a daemon that is killed.
        """
        (ids,) = id_constraints([key])
        words = ("-constraint", f"{ids} && {self._is_ours}")
        done = self._transfer(uid, "condor_transfer_data", *words, pass_fds=[lock])
        if done.status:
            return self._fault_of_job("condor_transfer_data", done)
        done = self._runner_as(uid).run(["sync", "--file-system", "--", folder], seconds=LONG)
        return error_text(done) if done.status else ""

    def release(self, uid: int, keys: Collection[Key]) -> None:
        """Release the jobs in this order, which a constraint would not keep."""
        ids = [f"{cluster}.{proc}" for cluster, proc in keys]
        for start in range(0, len(ids), _IDS_PER_CALL):
            self._act(uid, "condor_release", *ids[start : start + _IDS_PER_CALL])

    def recall(self, uid: int, keys: Collection[Key]) -> None:
        """Hold the jobs that are still idle, with a subcode that marks them across a crash."""
        words = ("-reason", "taken back by condor-tui", "-subcode", str(RECALLED))
        self._change(uid, keys, f"JobStatus == {JobStatus.IDLE}", "condor_hold", *words)

    def stop(self, uid: int, keys: Collection[Key]) -> None:
        """Remove the jobs, except one that has just completed, whose result must be read."""
        words = ("-reason", "stopped by condor-tui")
        self._change(uid, keys, f"JobStatus != {JobStatus.COMPLETED}", "condor_rm", *words)

    def remove(self, uid: int, keys: Collection[Key]) -> None:
        self._change(uid, keys, "true", "condor_rm", "-reason", "cleared away by condor-tui")

    def close(self) -> None:
        self._tools.runner.close()

    def _fault_of_job(self, tool: str, done: Completed) -> str:
        """Why the tool failed. Raises ToolError if the cause is not in the job."""
        # A schedd that dies or hangs halfway is reported much as one that refuses.
        self._found().totals()
        # A file's "Permission denied" would pass for the schedd's.
        if of_file := _FILE_ERROR.search(done.err):
            return of_file[1]
        error = failure(tool, done)
        if isinstance(error, Denied) or done.status <= 0 or "Failed to connect" in done.err:
            raise error
        return error_text(done).replace("ERROR: ", "")

    def _transfer(self, uid: int, tool: str, *words: str, **options: Any) -> Completed:
        """Run a tool that copies files. Running out of time counts as the job's failure."""
        deadline = time.monotonic() + _TRANSFER_SECONDS
        try:
            return self._as(uid, tool, *words, seconds=_TRANSFER_SECONDS, **options)
        except ToolError:
            if time.monotonic() < deadline:
                raise
            return Completed(1, "", f"the files took more than {_TRANSFER_SECONDS} s to copy")

    def _change(self, uid: int, keys: Collection[Key], only: str, tool: str, *words: str) -> None:
        """Act by constraint, so that the schedd tests and acts in one step."""
        for ids in id_constraints(keys):
            choice = f"{ids} && {self._is_ours} && {only}"
            self._act(uid, tool, *words, "-constraint", choice)

    def _act(self, uid: int, tool: str, *words: str) -> None:
        """Run a tool as this user. The next listing shows what came of it."""
        done = self._as(uid, tool, "-long", *words)
        if "ActionResult" not in done.out:
            raise failure(tool, done)

    def _as(
        self, uid: int, tool: str, *words: str, stdin: str = "", seconds: int = LONG, **options: Any
    ) -> Completed:
        tools = Tools(self._runner_as(uid, **options), self._destination.pool)
        target = self._found().target("-addr")
        return tools.attempt(tool, *target, *words, seconds=seconds, stdin=stdin)

    def _runner_as(self, uid: int, **more_options: Any) -> LocalRunner:
        try:
            options = credentials_of(uid)
            if options:
                account = pwd.getpwuid(uid)
                shared = {k: v for k, v in os.environ.items() if k in _SHARED_VARIABLES}
                options["env"] = {**shared, "HOME": account.pw_dir, "USER": account.pw_name}
            if options and self.unix_group:
                # Make it the primary group, since the owner cannot then trace the process.
                options["group"] = grp.getgrnam(self.unix_group).gr_gid
        except PermissionError as error:
            raise Denied(error.strerror) from None
        except KeyError:
            raise ToolError(f"its route's unix_group, {self.unix_group}, does not exist") from None
        return LocalRunner(cwd="/", **options, **more_options)

    def _found(self) -> Schedd:
        # Read it once, since another thread may drop it.
        if (schedd := self._schedd) is None:
            try:
                ads = {ad.string("Name").lower(): ad for ad in schedd_ads(self._tools)}
            except ToolError as error:
                raise ToolError(f"the collector must say where it is, but {error}") from None
            ad = ads.get(self._destination.schedd.lower())
            if ad is None:
                others = f", only {', '.join(sorted(ads)[:5])}" if ads else ""
                raise ToolError(f"the collector lists no schedd of that name{others}")
            self._schedd = schedd = Schedd(self._tools, ad.string("Name"), ad.string("MyAddress"))
        return schedd
