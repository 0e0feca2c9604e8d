"""DAGMan's own account of a DAG, in its .dagman.out file.

No other record has the nodes whose PRE script failed, or counts that do not lag. Each run of a
DAG file appends to it, and a DAGMan that is restarted tells of every job again.
"""

import re
from codecs import getincrementaldecoder
from collections import defaultdict
from dataclasses import dataclass, field
from enum import StrEnum

from scheduler_core.model import Job, JobId
from scheduler_core.model.program_exit import ProgramExit
from scheduler_core.support.cancel import yielding

_ID = r"\((?P<cluster>-?\d+)\.(?P<proc>-?\d+)\.\d+\)"
_STATUS = r"(?:failed with|died on) (?P<how>status|signal) (?P<number>\d+)"
# The wording is that of HTCondor 23 to 25. The time in front of a line has many forms.
_LINES = {
    "event": r"Event: ULOG_(?P<event>(?:CLUSTER_)?SUBMIT|JOB_TERMINATED|JOB_ABORTED|CLUSTER_REMOVE"
    rf"|PRESKIP) for HTCondor Node (?P<node>\S+) {_ID}",
    "job_failed": rf"Node (?P<node>\S+) job proc {_ID} {_STATUS}",
    "script_began": r"Running (?P<script>PRE|POST) script of Node (?P<node>\S+)\.\.\.",
    "script_ended": r"(?P<script>PRE|POST) Script of (?:[Nn]ode|Job) (?P<node>\S+) "
    rf"(?:completed successfully|{_STATUS})",
    "submit_refused": r"Event: ULOG_SUBMIT_FAILURE for HTCondor Node (?P<node>\S+) "
    r".*?\} (?P<why>.*)",
    "submit_failed": r"Shortcutting node (?P<node>\S+) retries",
    "retry": r"(?:Retrying|Looking for retry of) node (?P<node>\S+) \(retry #(?P<number>\d+) ",
    "status": r"DAG status: (?P<number>\d+) ",
    "counts": r"Done +Pre +Queued.*\n.*\n.*?(?P<counts>(?: +\d+){8})\r?\n",
    "started": r"\*\* (?P<name>\S+) \(CONDOR_DAGMAN\) STARTING UP",
    "named": r"(?:DaemonCore: command socket at|Workflow batch-id:) (?P<name><.*>)",
    "setting": r"(?P<name>DAGMAN_\w+) setting: (?P<number>\d+)",
    "rescue_used": r"USING RESCUE DAG (?P<file>.+)",
    "rescue_written": r"Writing Rescue DAG to (?P<file>.+)\.\.\.",
    "error": r"(?:ERROR: (?!the following|submit attempt|DAG finished)|Processing error"
    r"|Aborting DAG because|Exiting because).*",
    "exited": r"EXITING WITH STATUS",
}
_PATTERNS = {kind: re.compile(pattern) for kind, pattern in _LINES.items()}
# One pass finds the lines, and the empty group at the end of each pattern names its kind.
_ANY_LINE = re.compile(
    " (?:{})".format(
        "|".join(re.sub(r"\?P<\w+>", "?:", each) + f"(?P<{kind}>)" for kind, each in _LINES.items())
    )
)
_COUNTS = ("Done", "Prerun", "Queued", "Postrun", "Ready", "Unready", "Failed", "Futile")
_LONGEST_LINE, _MOST_ERRORS = 65_536, 3


def is_join_node(name: str) -> bool:
    """DAGMan adds and counts one for each line with several parents and several children."""
    return "_condor_join_node" in name


class NodePart(StrEnum):
    PRE = "PRE"
    SUBMIT = "submit"
    JOB = "job"
    POST = "POST"


@dataclass(slots=True)
class NodeAttempt:
    """A node's latest try."""

    #: How many tries came before this one.
    retry: int = 0
    #: The part that it has reached, and whether that has ended.
    part: NodePart | None = None
    has_ended: bool = False
    #: The first of its jobs to fail, or else the first.
    job: JobId | None = None
    submitted: int = 0
    queued: set[int] = field(default_factory=set)
    failed_jobs: int = 0
    #: How the first job to fail ended; None if it was removed.
    job_exit: ProgramExit | None = None
    #: How the last script failed.
    script_exit: ProgramExit | None = None
    submit_error: str = ""


@dataclass
class LoggedRun:
    """What one DAGMan process wrote."""

    attempts: defaultdict[str, NodeAttempt] = field(
        default_factory=lambda: defaultdict(NodeAttempt)
    )
    #: As in the DAGMan job's ad. There are none if DAGMan was told to write less than usual.
    counts: dict[str, int] = field(default_factory=dict)
    #: The DAG_Status, which comes just before each table of counts.
    status: int | None = None
    settings: dict[str, int] = field(default_factory=dict)
    rescue_used: str = ""
    rescue_written: str = ""
    errors: list[str] = field(default_factory=list)
    names: set[str] = field(default_factory=set)
    has_exited: bool = False

    def is_of(self, dag: Job) -> bool:
        """HTCondor 23 names the job. Later, a sub-DAG is known only by its address."""
        number = f"{dag.id.cluster}.{dag.id.proc}"
        if address := dag.ad.string("DAG_Address"):
            return address in self.names
        return not self.names.isdisjoint((f"condor_scheduniv_exec.{number}", f"<{number}>"))


class DagmanOut:
    """Takes the file in pieces that may end anywhere."""

    def __init__(self, schedd: str = "", lines: list[str] | None = None) -> None:
        """`lines` collects the parts that were understood, which make a log of the same runs."""
        self.runs, self.lines = [LoggedRun()], lines
        self._schedd, self._rest = schedd, ""
        self._decoder = getincrementaldecoder("utf-8")("replace")

    def run_of(self, dag: Job) -> LoggedRun | None:
        """Only one DAGMan runs a file at a time, so a run that goes on needs no name."""
        if dag.status.is_on_a_slot and not self.runs[-1].has_exited:
            return self.runs[-1]
        return next((run for run in reversed(self.runs) if run.is_of(dag)), None)

    def feed(self, piece: bytes) -> None:
        text = self._rest + self._decoder.decode(piece)
        end = text.rfind("\n") + 1
        # A table of counts takes three lines, and waits for the last.
        if (table := text.rfind(" Done  ", max(0, end - 300), end)) >= 0:
            end = table if text.count("\n", table) < 3 else end
        self._rest = text[end:][-_LONGEST_LINE:]
        for found in yielding(_ANY_LINE.finditer(text, 0, end)):
            kind = str(found.lastgroup)
            if self.lines is not None:
                self.lines.append(found[0].rstrip("\n") + "\n")
            if line := _PATTERNS[kind].match(text, found.start() + 1):
                if "node" not in line.re.groupindex:
                    self._of_run(kind, line, self.runs[-1])
                elif not is_join_node(line["node"]):
                    self._of_node(kind, line, self.runs[-1].attempts)

    def _of_run(self, kind: str, line: re.Match[str], run: LoggedRun) -> None:
        match kind:
            case "started":
                self.runs.append(LoggedRun(names={line["name"]}))
            case "named":
                run.names.add(line["name"])
            case "status":
                run.status = int(line["number"])
            case "counts":
                numbers = list(map(int, line["counts"].split()))
                run.counts = {f"DAG_Nodes{a}": b for a, b in zip(_COUNTS, numbers, strict=True)}
                run.counts["DAG_NodesTotal"] = sum(numbers)
                run.counts |= {} if run.status is None else {"DAG_Status": run.status}
            case "setting":
                run.settings[line["name"]] = int(line["number"])
            case "rescue_used":
                run.rescue_used = line["file"]
            case "rescue_written":
                run.rescue_written = line["file"]
            case "error":
                run.errors = [*run.errors, line[0].removeprefix("ERROR: ")][-_MOST_ERRORS:]
            case "exited":
                run.has_exited = True
                # A second DAGMan on the same file gives up at once, and the first writes on.
                first = self.runs[-2:][0]
                if first.counts and not (first.has_exited or run.counts):
                    self.runs[-2:] = run, first

    def _of_node(self, kind: str, line: re.Match[str], attempts: dict[str, NodeAttempt]) -> None:
        attempt = attempts[line["node"]]
        match kind:
            case "event":
                self._event(line, attempt)
            case "job_failed":
                self._job_failed(line, attempt, _exit_in(line))
            case "script_began":
                attempt.part, attempt.has_ended = NodePart(line["script"]), False
            case "script_ended":
                attempt.part, attempt.has_ended = NodePart(line["script"]), True
                attempt.script_exit = _exit_in(line)
            case "submit_refused":
                attempt.submit_error = line["why"].strip()
            case "submit_failed":
                attempt.part, attempt.has_ended = NodePart.SUBMIT, True
            case "retry":
                attempts[line["node"]] = NodeAttempt(retry=int(line["number"]))

    def _event(self, line: re.Match[str], attempt: NodeAttempt) -> None:
        # A job factory counts as one more job, so that its node does not end between two others.
        proc = int(line["proc"])
        if line["event"].endswith("SUBMIT"):
            attempt.queued.add(proc)
            attempt.submitted += proc >= 0
            attempt.job = attempt.job or self._job_in(line)
        elif proc in attempt.queued:
            attempt.queued.remove(proc)
            if line["event"] == "JOB_ABORTED":
                self._job_failed(line, attempt, None)
        attempt.part, attempt.has_ended = NodePart.JOB, not attempt.queued

    def _job_failed(
        self, line: re.Match[str], attempt: NodeAttempt, how: ProgramExit | None
    ) -> None:
        attempt.failed_jobs += 1
        if attempt.failed_jobs == 1:
            attempt.job, attempt.job_exit = self._job_in(line), how

    def _job_in(self, line: re.Match[str]) -> JobId | None:
        """A NOOP node is logged under the cluster 0."""
        cluster = int(line["cluster"])
        return JobId(cluster, max(0, int(line["proc"])), self._schedd) if cluster > 0 else None


def _exit_in(line: re.Match[str]) -> ProgramExit | None:
    return ProgramExit(int(line["number"]), line["how"] == "signal") if line["how"] else None
