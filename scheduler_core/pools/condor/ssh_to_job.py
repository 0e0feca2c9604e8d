"""A shell beside a running job, on this process's terminal."""

import re
from collections.abc import Mapping

from scheduler_core.condor_cli.change_commands import log_command
from scheduler_core.condor_cli.schedd import Schedd
from scheduler_core.condor_cli.tools import error_text, why_turned_away
from scheduler_core.model import JobId, Outcome, Result
from scheduler_core.transport.runner import ToolError

# The tool passes on the shell's exit status, so only ssh's last words show that a shell was opened.
_CLOSED = re.compile(r"Connection to \S+ closed( by remote host)?\.")
_FAILURES = {
    "not authorized|ENABLE_SSH_TO_JOB": Outcome.DENIED,
    "still in the queue|No such job": Outcome.NOT_FOUND,
    "Job is held|parallel job|does not support": Outcome.WRONG_STATE,
}


def ssh_to_job(schedds: Mapping[str, Schedd], job: JobId) -> Result:
    """`schedds` are by `JobId.schedd`."""
    if (schedd := schedds.get(job.schedd)) is None:
        return Result(job, Outcome.NOT_FOUND, "no such schedd")
    argv = schedd.tools.argv("condor_ssh_to_job", [*schedd.target(), f"{job.cluster}.{job.proc}"])
    log_command(argv, "")
    try:
        done = schedd.tools.runner.run_on_terminal(argv)
    except ToolError as error:
        return Result(job, Outcome.UNKNOWN, str(error))
    closed = _CLOSED.search(done.err)
    if closed and closed[1]:
        return Result(job, Outcome.UNKNOWN, "cut off: the job ended, or its sshd failed")
    if closed or not done.status:
        return Result(job, Outcome.DONE)
    if "-auto-retry" in done.err:
        return Result(job, Outcome.WRONG_STATE, "it is not running, or is only just starting")
    if refusal := why_turned_away(done.err):
        return Result(job, Outcome.DENIED, refusal)
    known = (outcome for words, outcome in _FAILURES.items() if re.search(words, done.err))
    return Result(job, next(known, Outcome.UNKNOWN), error_text(done))
