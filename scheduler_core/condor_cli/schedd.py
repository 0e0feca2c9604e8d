"""One schedd: reading its queue and history, and acting on its jobs."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from scheduler_core.classad import ClassAd, Expr
from scheduler_core.condor_cli.change_commands import job_command
from scheduler_core.condor_cli.constraints import Number, constraint_words, selections
from scheduler_core.condor_cli.tools import BRIEF, LONG, Denied, Tools, ads_in, error_text, failure
from scheduler_core.model.actions import (
    Answer,
    CapUser,
    Continue,
    DisableUser,
    Edit,
    EnableUser,
    Hold,
    Outcome,
    Release,
    Remove,
    Suspend,
    UserAction,
    Vacate,
)
from scheduler_core.transport.runner import ToolError

#: A cluster and a proc. A factory's proc is -1.
Key = tuple[int, int]
StatusChange = Hold | Release | Remove | Vacate | Suspend | Continue

# The tools look any other name up in DNS first, and give up if that yields no domain.
_USABLE_NAME = re.compile(r"\w[\w-]*[.@][\w.@-]+")
# An edit this long still fits in one argument, with its ids and quoted for SSH.
_LONGEST_EDIT_ARGUMENT = 10_000
# With no scan limit given, a remote schedd silently stops at its HISTORY_HELPER_MAX_HISTORY.
_WHOLE_HISTORY = ("-scanlimit", str(2**31 - 1))
_REPLY = re.compile(r"^(?:job_(\d+)_(\d+)|cluster_(\d+)) = (\d+)$", re.MULTILINE)
NOT_IN_QUEUE = Outcome.NOT_FOUND, "not in the queue"
_NO_REPLY = Outcome.UNKNOWN, "the schedd did not say what became of it"
# By the code of a schedd's reply about one job, which HTCondor calls action_result_t.
_ANSWERS = {
    1: (Outcome.DONE, ""),
    2: NOT_IN_QUEUE,
    3: (Outcome.WRONG_STATE, "the schedd finds it in no state for this"),
    4: (Outcome.UNCHANGED, "it already was as asked"),
    5: (Outcome.DENIED, "only its owner or a queue superuser may do this"),
    6: (Outcome.DENIED, "it has been released as often as the schedd allows"),
}


@dataclass(frozen=True, slots=True)
class Totals:
    jobs: int
    idle: int
    held: int
    suspended: int
    #: The schedd's clock.
    time: int
    #: Whether some job meets the constraint that was given.
    has_match: bool


@dataclass
class Schedd:
    """One schedd, through the tools. Every call may raise ToolError."""

    tools: Tools
    name: str
    #: The address is None for the tools' own schedd, which they find without the collector.
    address: str | None

    def target(self, by_address: str = "-name") -> tuple[str, ...]:
        """The words that point a tool at this schedd. Each tool has its own flag for an address."""
        if self.address is None:
            return ()
        is_named = _USABLE_NAME.fullmatch(self.name)
        return ("-name", self.name) if is_named else (by_address, self.address)

    def _query(self) -> tuple[str, ...]:
        return ("condor_q", *self.target("-address"), "-allusers")

    def jobs(
        self,
        numbers: Iterable[Number] | None = None,
        constraint: Expr | None = None,
        *,
        attributes: Sequence[str] = (),
        limit: int | None = None,
    ) -> list[ClassAd]:
        """The jobs' ads, in no order. With no `attributes`, they are whole."""
        words = (*self._query(), "-stream-results", *(("-limit", str(limit)) if limit else ()))
        return [
            ad
            for choice in selections(numbers, constraint)
            for ad in self.tools.ads(*words, *choice, attributes=attributes, seconds=LONG)
        ]

    def factories(self, constraint: Expr | None = None) -> list[ClassAd]:
        return self.tools.ads(*self._query(), "-factory", *constraint_words(constraint))

    def user_records(self, *choice: str) -> list[ClassAd]:
        words = (*self.target(), "-long:json", *choice)
        text = self.tools.text("condor_qusers", *words, seconds=BRIEF)
        return [ad.updated({"ScheddName": self.name}) for ad in ads_in(text, "condor_qusers")]

    def user_caps(self) -> list[ClassAd]:
        """The records of users and of projects that are disabled, or have a cap on running jobs."""
        choice = "MaxJobsRunning =!= undefined || !Enabled"
        return self.user_records("-projects:also", "-constraint", choice)

    def change_user(self, action: UserAction, user: str) -> None:
        match action:
            case DisableUser(reason):
                # With no -reason, the record would keep an earlier one.
                words = ["-disable", "-reason", reason]
            case EnableUser():
                words = ["-enable"]
            case CapUser(jobs):
                words = ["-edit", f"MaxJobsRunning={'undefined' if jobs is None else jobs}"]
        done = self.tools.change("condor_qusers", *self.target(), "-user", user, *words)
        # HTCondor 23 prints this under "succeeded", and exits 0.
        if 'ErrorString = "Permission denied"' in done.out:
            raise Denied("permission denied")
        if done.status:
            raise failure("condor_qusers", done)

    def statuses(self, constraint: Expr) -> dict[Key, int]:
        """The cheapest way to learn which jobs there are."""
        columns = ("-af", "ClusterId", "ProcId", "JobStatus")
        words = (*self._query(), "-stream-results", *constraint_words(constraint), *columns)
        text = self.tools.text(*words, seconds=LONG)
        rows = re.findall(r"^(\d+) (\d+) (\d+)$", text, re.MULTILINE)
        return {(int(cluster), int(proc)): int(status) for cluster, proc, status in rows}

    def totals(self, constraint: Expr | None = None, *, quickly: bool = False) -> Totals:
        """Count the jobs.

        `quickly` reads the schedd's counters, which can drift and which ignore `constraint`.
        """
        limit, prefix = (("-limit", "1"), "Allusers") if quickly else ((), "")
        ads = self.tools.ads(*self._query(), "-totals", *limit, *constraint_words(constraint))
        if not ads:
            raise ToolError("it gave condor_q no totals")
        jobs, idle, held, suspended = (
            ads[0].integer(prefix + name) + ads[0].integer(f"{prefix}Scheduler{name}")
            for name in ("Jobs", "Idle", "Held", "Suspended")
        )
        has_match = ads[0].integer("Jobs") + ads[0].integer("SchedulerJobs") > 0
        return Totals(jobs, idle, held, suspended, ads[0].integer("ServerTime"), has_match)

    def history(
        self,
        numbers: Iterable[Number] | None,
        constraint: Expr | None,
        limit: int,
        *,
        stop_at: Expr | None = None,
        attributes: Sequence[str] = (),
    ) -> list[ClassAd]:
        """Finished jobs, newest first in each pass. Very many `numbers` take several passes."""
        if self.target():
            # condor_q gives up on a hung schedd, where condor_history would wait without end.
            self.totals(quickly=True)
        words = ("condor_history", *self.target(), "-limit", str(limit), *_WHOLE_HISTORY)
        since = ("-since", stop_at.text) if stop_at else ()
        return [
            ad
            for choice in selections(numbers, constraint)
            for ad in self.tools.ads(*words, *since, *choice, attributes=attributes, seconds=LONG)
        ]

    def last_to_leave(self, limit: int) -> list[Key]:
        """The jobs at the end of the history, if one is kept. The queue is not scanned."""
        words = (*self.target(), "-limit", str(limit), "-af", "ClusterId", "ProcId")
        text = self.tools.text("condor_history", *words, seconds=BRIEF)
        rows = re.findall(r"^(\d+) (\d+)$", text, re.MULTILINE)
        return [(int(cluster), int(proc)) for cluster, proc in rows]

    def change_jobs(self, action: StatusChange, keys: Sequence[Key]) -> dict[Key, Answer]:
        return self._change(action, keys, *_ids(keys))

    def change_factory(self, action: StatusChange, cluster: int) -> Answer:
        """Pause, resume or end a factory. Naming the cluster would take its jobs too."""
        choice = f"ClusterId == {cluster} && ProcId is undefined"
        return self._change(action, [(cluster, -1)], "-constraint", choice)[cluster, -1]

    def _change(self, action: StatusChange, keys: Sequence[Key], *choice: str) -> dict[Key, Answer]:
        tool, *options = job_command(action)
        done = self.tools.change(tool, *self.target("-addr"), "-long", *options, *choice)
        # Read each job's own line, since the exit status is 0 if any one job was changed.
        codes = {
            (int(cluster or factory), int(proc or -1)): int(code)
            for cluster, proc, factory, code in _REPLY.findall(done.out)
        }
        if not codes:
            raise failure(tool, done)
        return {key: _ANSWERS.get(codes.get(key, 0), _NO_REPLY) for key in keys}

    def edit(self, keys: Sequence[Key], action: Edit, *, is_private: bool) -> None:
        """Set an attribute. Raises Denied at the first job that fails; earlier ones stay set."""
        tool, edit = job_command(action)
        command = (tool, *self.target(), "-jobids", ",".join(_ids(keys)))
        # Every user of the machine can read a command's arguments.
        if len(edit) <= _LONGEST_EDIT_ARGUMENT and not is_private:
            done = self.tools.change(*command, edit)
        else:
            done = self.tools.change(*command, "-edits:long", "-", stdin=f"{edit}\n")
        if re.search("Failed to set attribute|is not allowed|file of edits", done.err):
            raise Denied(error_text(done))
        if done.status:
            raise failure(tool, done)

    def reschedule(self) -> None:
        self.tools.tell("condor_reschedule", *self.target("-addr"))

    def identity(self) -> str:
        """Whom the schedd takes us for, at the level that changing a job needs."""
        # Tools would add -pool, which condor_ping does not take beside an address.
        where = ["-address", self.address] if self.address else []
        argv = ["condor_ping", *where, "-type", "schedd", "-verbose", "WRITE"]
        done = self.tools.runner.run(argv, seconds=BRIEF)
        if mapping := re.search(r"^Remote Mapping:\s+(\S.*)$", done.out, re.MULTILINE):
            return mapping[1].strip()
        raise failure("condor_ping", done)


def _ids(keys: Sequence[Key]) -> list[str]:
    return [f"{cluster}.{proc}" for cluster, proc in keys]
