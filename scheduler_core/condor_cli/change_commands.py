"""The HTCondor commands that change a pool: the words for each action, and a log of those run."""

import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import assert_never

from scheduler_core.model import actions
from scheduler_core.model.actions import AccountSetting, Action, JobAction, MachineAction

_USERPRIO_OPTIONS = {
    AccountSetting.FACTOR: "-setfactor",
    AccountSetting.USAGE: "-setprio",
    AccountSetting.CEILING: "-setceiling",
    AccountSetting.FLOOR: "-setfloor",
}
_NO_CEILING = -1
# A command with this many ids still fits in one message to syslog.
_IDS_PER_COMMAND = 250
_lines: ContextVar[list[str] | None] = ContextVar("command lines", default=None)


@contextmanager
def logging_commands(lines: list[str]) -> Iterator[None]:
    """Append to `lines` each command of this thread, and of any with a copy of its context."""
    token = _lines.set(lines)
    try:
        yield
    finally:
        _lines.reset(token)


def log_command(argv: Sequence[str], stdin: str) -> None:
    if (lines := _lines.get()) is not None:
        pipe = f"printf %s {shlex.quote(stdin)} | " if stdin else ""
        lines.append(pipe + shlex.join(argv))


def job_command(action: JobAction, ids: Sequence[str] = ()) -> list[str]:
    match action:
        case actions.Hold():
            # The schedd puts a hold reason, and no other, between quotes without escaping it.
            reason = _reason_words(action.reason.replace('"', '\\"'))
            subcode = ["-subcode", str(action.subcode)] if action.subcode else []
            return ["condor_hold", *reason, *subcode, *ids]
        case actions.Release():
            return ["condor_release", *_reason_words(action.reason), *ids]
        case actions.Remove():
            return ["condor_rm", *_reason_words(action.reason), *ids]
        case actions.Vacate():
            return ["condor_vacate_job", *["-fast"] * action.fast, *ids]
        case actions.Suspend() | actions.Continue():
            return [f"condor_{action.name}", *ids]
        case actions.Edit():
            return ["condor_qedit", *ids, f"{action.attribute}={action.expr.old_text}"]
        case actions.SetPriority():
            return job_command(action.as_edit(), ids)
    assert_never(action)


def _reason_words(reason: str) -> list[str]:
    # A line break would lose the whole reason.
    reason = re.sub(r"[\0\r\n]+", " ", reason).strip()
    return ["-reason", reason] if reason else []


def drain_command(action: MachineAction) -> list[str]:
    match action:
        case actions.Drain():
            return ["condor_drain", *["-quick"] * action.evict]
        case actions.CancelDrain():
            return ["condor_drain", "-cancel"]
    assert_never(action)


def userprio_command(action: actions.AccountAction, name: str) -> list[str]:
    if isinstance(action, actions.CancelLease):
        return ["condor_userprio", f"-cancel{action.setting}lease", name]
    value = actions.setting_text(_NO_CEILING if action.value is None else action.value)
    lease = ["-duration", str(action.seconds)] if action.seconds else []
    return ["condor_userprio", _USERPRIO_OPTIONS[action.setting], name, value, *lease]


def nearest_commands(action: Action, targets: Sequence[str]) -> tuple[str, ...]:
    """Shell lines that come nearest to a change of an embedded pool, which runs no tool."""
    commands = []
    match action:
        case _ if isinstance(action, JobAction):
            starts = range(0, len(targets), _IDS_PER_COMMAND)
            commands = [job_command(action, targets[at : at + _IDS_PER_COMMAND]) for at in starts]
        case _ if isinstance(action, MachineAction):
            commands = [[*drain_command(action), name] for name in targets]
        case actions.SetAccount() | actions.CancelLease():
            commands = [userprio_command(action, name) for name in targets]
        case actions.SubmitJobs():
            commands = [["condor_submit", *action.assignments(), str(action.file)]]
        case actions.RescheduleJobs():
            commands = [["condor_reschedule"]]
        case actions.ReplacePolicy():
            commands = [["condor_reconfig"]]
        case actions.StopDaemon():
            commands = [["condor_off", "-fast" if action.kill_jobs else "-peaceful"]]
    return tuple(map(shlex.join, commands))
