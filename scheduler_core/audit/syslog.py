"""Copying records to the syslog of the machine that the pool is on."""

import json
from collections.abc import Iterator

from scheduler_core.audit.record import AuditRecord
from scheduler_core.condor_cli.tools import BRIEF, error_text
from scheduler_core.policy.protected_attributes import is_private
from scheduler_core.transport.runner import Runner, ToolError

_OPTIONS = ("--tag=condor-tui", "--priority=user.notice", "--size=8000", "--socket-errors=on")
_SUBJECTS_PER_LINE = 50
_LONGEST_VALUE, _LONGEST_COMMAND = 1000, 6000
_WITHHELD = "(private)"


def send_to_syslog(runner: Runner, record: AuditRecord) -> None:
    """Send the record's messages with `logger`. Raises ToolError."""
    messages = "".join(f"{each}\n" for each in _lines(record))
    done = runner.run(["logger", *_OPTIONS], seconds=BRIEF, stdin=messages)
    if done.status or done.err:
        raise ToolError(error_text(done))


def _lines(record: AuditRecord) -> Iterator[str]:
    """The messages, each a JSON object that stands by itself. Like subjects share one."""
    keys = ("id", "user", "identity", "pool", "action", "attribute", "reason", "note")
    head = {key: _cut(getattr(record, key)) for key in keys if getattr(record, key)}
    # Syslog has more readers than a job's environment should.
    is_withheld = is_private(record.attribute)
    alike: dict[tuple[str | None, ...], list[str]] = {}
    for item in record.items:
        values = (_WITHHELD, _WITHHELD) if is_withheld else (item.old, item.new)
        alike.setdefault((item.owner, *values, item.outcome, item.message), []).append(item.subject)
    for facts, subjects in alike.items():
        named = zip(("owner", "old", "new", "outcome", "message"), facts, strict=True)
        message = head | {key: _cut(value) for key, value in named if value}
        for start in range(0, len(subjects), _SUBJECTS_PER_LINE):
            yield json.dumps(message | {"subjects": subjects[start : start + _SUBJECTS_PER_LINE]})
    for command in () if is_withheld else record.commands:
        yield json.dumps(head | {"command": _cut(command, _LONGEST_COMMAND)})


def _cut(text: str, longest: int = _LONGEST_VALUE) -> str:
    return text if len(text) <= longest else f"{text[:longest]}..."
