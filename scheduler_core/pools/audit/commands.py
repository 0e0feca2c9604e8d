"""The HTCondor command that would make the same change.

`condor_cli` is imported where it is used, so that a submit need not wait for it.
"""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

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


@dataclass(frozen=True)
class Commands:
    """For a pool that was opened with this collector and this schedd, if any was named."""

    collector: str = ""
    schedd: str = ""

    def line(self, tool: str, *words: str, schedd: str = "") -> str:
        pool = ["-pool", self.collector] if self.collector else []
        return shlex.join([tool, *pool, *(["-name", schedd] if schedd else []), *words])

    def for_jobs(self, action: JobAction, ids: Sequence[JobId]) -> Iterator[str]:
        from scheduler_core.condor_cli.schedd import factory_choice

        for schedd in dict.fromkeys(each.schedd for each in ids):
            here = [each for each in ids if each.schedd == schedd]
            jobs = [f"{each.cluster}.{each.proc}" for each in here if not each.is_factory]
            choices = [factory_choice(each.cluster) for each in here if each.is_factory]
            choices += [
                jobs[start : start + _IDS_PER_COMMAND]
                for start in range(0, len(jobs), _IDS_PER_COMMAND)
            ]
            for choice in choices:
                yield self.line(*_job_words(action, choice), schedd=schedd or self.schedd)

    def for_machines(self, action: MachineAction, names: Sequence[str]) -> Iterator[str]:
        for name in names:
            if not isinstance(action, Drain):
                yield self.line("condor_drain", "-cancel", name)
                yield self.line("condor_on", "-startd", "-name", name)
            elif action.evict:
                yield self.line("condor_drain", "-quick", name)
            else:
                # condor_drain would evict the jobs when their retirement time is over.
                yield self.line("condor_off", "-peaceful", "-startd", "-name", name)

    def for_accounts(self, action: SetAccount, names: Sequence[str]) -> Iterator[str]:
        from scheduler_core.condor_cli.userprio import userprio_words

        return (self.line("condor_userprio", *userprio_words(action, name)) for name in names)


def _job_words(action: JobAction, choice: Sequence[str]) -> list[str]:
    from scheduler_core.condor_cli.schedd import status_command

    match action:
        case Edit():
            return ["condor_qedit", *choice, f"{action.attribute}={action.expr.old_text}"]
        case SetPriority():
            return ["condor_qedit", *choice, f"JobPrio={action.priority}"]
    return [*status_command(action), *choice]
