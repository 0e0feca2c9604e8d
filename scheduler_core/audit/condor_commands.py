"""For an embedded pool, which runs no tool: the HTCondor commands that come nearest to a change.

`condor_cli` is imported where it is used, so that a submit need not wait for it.
"""

import shlex
from collections.abc import Iterator, Sequence

from scheduler_core.model import (
    Drain,
    Edit,
    JobAction,
    JobId,
    MachineAction,
    SetAccount,
    SetPriority,
)

# So that a command fits in one message to syslog.
_IDS_PER_COMMAND = 250


def for_jobs(action: JobAction, ids: Sequence[JobId]) -> Iterator[str]:
    for start in range(0, len(ids), _IDS_PER_COMMAND):
        yield shlex.join(_job_words(action, list(map(str, ids[start : start + _IDS_PER_COMMAND]))))


def for_machines(action: MachineAction, names: Sequence[str]) -> Iterator[str]:
    words = ["-cancel"] if not isinstance(action, Drain) else ["-quick"] * action.evict
    return (shlex.join(["condor_drain", *words, name]) for name in names)


def for_accounts(action: SetAccount, names: Sequence[str]) -> Iterator[str]:
    from scheduler_core.condor_cli.userprio import userprio_words

    for name in names:
        yield shlex.join(["condor_userprio", *userprio_words(action, name)])


def _job_words(action: JobAction, ids: Sequence[str]) -> list[str]:
    from scheduler_core.condor_cli.schedd import status_command

    match action:
        case Edit():
            return ["condor_qedit", *ids, f"{action.attribute}={action.expr.old_text}"]
        case SetPriority():
            return ["condor_qedit", *ids, f"JobPrio={action.priority}"]
    return [*status_command(action), *ids]
