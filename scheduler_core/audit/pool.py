"""A pool that records each change made through it."""

import os
import pwd
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from scheduler_core.audit.items import items_after, items_before
from scheduler_core.audit.log_file import AuditTrail
from scheduler_core.audit.record import AuditRecord
from scheduler_core.condor_cli.change_commands import logging_commands, nearest_commands
from scheduler_core.model import Snapshot
from scheduler_core.model.actions import Action, Outcome, ReplacePolicy, Result
from scheduler_core.model.needs import Needs
from scheduler_core.pools.change_context import next_part
from scheduler_core.pools.pool import BadRequest, Pool, PoolError, Refused
from scheduler_core.pools.wrapper import PoolWrapper, layers

if TYPE_CHECKING:
    from scheduler_core.transport.runner import Runner

_NO_ANSWER = "no answer was recorded: it is under way, or the program was stopped"


class AuditedPool(PoolWrapper):
    """A change is written down before it is made, and again with its outcome.

    A change that cannot be recorded is still made, since a full disk is when an admin most needs
    to act. `warnings`, which each snapshot repeats, then say so.
    """

    def __init__(self, pool: Pool, trail: AuditTrail, syslog: "Runner | None" = None) -> None:
        super().__init__(pool)
        self.trail = trail
        self.warnings: tuple[str, ...] = ()
        #: The id of the newest record, from the moment that its change may have begun.
        self.last_change = ""
        self._syslog = syslog
        self._identity: str | None = None

    def is_own(self, record: AuditRecord) -> bool:
        return record.pool_id.is_same(self.info.id)

    def snapshot(self, *, wait: float | None = None) -> Snapshot:
        return self._with_warnings(self._pool.snapshot(wait=wait))

    def snapshot_for(self, needs: Needs, *, wait: float | None = None) -> Snapshot:
        return self._with_warnings(self._pool.snapshot_for(needs, wait=wait))

    def _with_warnings(self, snapshot: Snapshot) -> Snapshot:
        if not self.warnings:
            return snapshot
        return replace(snapshot, warnings=(*snapshot.warnings, *self.warnings))

    def identity(self) -> str:
        self._identity = self._pool.identity()
        return self._identity

    def perform(self, action: Action, targets: Sequence[Any]) -> list[Result]:
        if isinstance(action, ReplacePolicy) and action.replacing is None:
            # Naming the old text makes sure that the old values are those that were replaced.
            action = replace(action, replacing=self._pool.read_policy().text)
        items, fields = items_before(self._pool, action, targets), action.audit_fields()
        identity = self._known_identity()
        record_id, part, note = next_part()
        is_embedded = self.info.kind == "embedded"
        record = AuditRecord(
            id=record_id,
            time=round(time.time(), 3),
            user=_login(),
            identity=identity,
            pool=self.info.name,
            kind=self.info.kind,
            config=self.info.config,
            action=action.name,
            attribute=fields.attribute,
            reason=fields.reason,
            note=note,
            commands=nearest_commands(action, [*map(str, targets)]) if is_embedded else (),
            items=tuple(items),
        )
        self._write(_with_outcome(record, Outcome.UNKNOWN, _NO_ANSWER), part)
        self.last_change = record_id
        lines = list(record.commands)
        try:
            with logging_commands(lines):
                results = self._pool.perform(action, targets)
        except (PoolError, KeyboardInterrupt) as error:
            outcome = Outcome.DENIED if isinstance(error, BadRequest | Refused) else Outcome.UNKNOWN
            record = replace(record, commands=tuple(lines))
            self._conclude(_with_outcome(record, outcome, str(error) or _NO_ANSWER), part)
            raise
        items = items_after(self._pool, action, items, results)
        self._conclude(replace(record, commands=tuple(lines), items=tuple(items)), part)
        return results

    def _known_identity(self) -> str:
        if self._identity is None:
            # Ask only once, so that a silent schedd does not hold up each batch.
            self._identity = ""
            with suppress(PoolError):
                self.identity()
        return self._identity

    def _write(self, record: AuditRecord, part: int) -> None:
        try:
            self.trail.append(record, part)
        except OSError as error:
            self._warn(f"a change was not recorded in {self.trail.path}: {error.strerror}")

    def _conclude(self, record: AuditRecord, part: int) -> None:
        self._write(record, part)
        if self._syslog:
            from scheduler_core.audit.syslog import send_to_syslog
            from scheduler_core.transport.runner import ToolError

            try:
                send_to_syslog(self._syslog, record)
            except ToolError as error:
                self._warn(f"a change did not reach syslog: {error}")

    def _warn(self, warning: str) -> None:
        self.warnings = tuple(dict.fromkeys((*self.warnings, warning)))


def auditor_of(pool: Pool) -> AuditedPool | None:
    return next((each for each in layers(pool) if isinstance(each, AuditedPool)), None)


def _with_outcome(record: AuditRecord, outcome: Outcome, message: str) -> AuditRecord:
    items = (replace(item, outcome=outcome, message=message) for item in record.items)
    return replace(record, items=tuple(items))


def _login() -> str:
    try:
        name = pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        name = str(os.getuid())
    sudoer = os.environ.get("SUDO_USER", name)
    return f"{name}@{os.uname().nodename}" + (f" (sudo by {sudoer})" if sudoer != name else "")
