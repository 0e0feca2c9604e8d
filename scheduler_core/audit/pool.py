"""A pool that records each change made through it."""

import os
import pwd
import shlex
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from scheduler_core.audit import condor_commands, job_values
from scheduler_core.audit.log_file import AuditTrail
from scheduler_core.audit.record import AuditItem, AuditRecord
from scheduler_core.condor_cli.command_log import logging_commands
from scheduler_core.model import (
    Ability,
    Drain,
    Edit,
    Factory,
    Hold,
    Job,
    JobAction,
    JobId,
    MachineAction,
    Outcome,
    Result,
    SetAccount,
    Snapshot,
)
from scheduler_core.pools.change_context import just_read, next_part
from scheduler_core.pools.pool import BadRequest, Pool, PoolError, Refused, Submission
from scheduler_core.pools.wrapper import PoolWrapper, layers

if TYPE_CHECKING:
    from scheduler_core.transport.runner import Runner

_NO_ANSWER = "no answer was recorded: it is under way, or the program was stopped"


class AuditedPool(PoolWrapper):
    """A change is written down before it is made, and again with its outcome.

    One that cannot be recorded is still made, since a full disk is when an admin most needs to
    act. `troubles`, and the warnings of each snapshot, then say so.
    """

    def __init__(
        self,
        pool: Pool,
        trail: AuditTrail,
        syslog: "Runner | None" = None,
        *,
        runs_tools: bool = False,
    ) -> None:
        """If the pool `runs_tools`, records have those commands, and not HTCondor's nearest."""
        super().__init__(pool)
        self.trail = trail
        self.troubles: tuple[str, ...] = ()
        #: The id of the newest record, from the moment that its change may have begun.
        self.last_change = ""
        self._runs_tools = runs_tools
        self._syslog = syslog
        self._identity: str | None = None

    def is_own(self, record: AuditRecord) -> bool:
        return (record.pool, record.kind) == (self.info.name, self.info.kind)

    def snapshot(self, *, wait: float | None = None) -> Snapshot:
        snapshot = self._pool.snapshot(wait=wait)
        if not self.troubles:
            return snapshot
        return replace(snapshot, warnings=(*snapshot.warnings, *self.troubles))

    def identity(self) -> str:
        self._identity = self._pool.identity()
        return self._identity

    def act(self, action: JobAction, ids: Sequence[JobId]) -> list[Result]:
        listing = just_read()
        is_edit = isinstance(action, Edit)
        before = self._jobs(ids, whole=is_edit) if listing is None else job_values.by_id(listing)
        items = [_job_item(action, each, before.get(each)) for each in ids]

        def stamped(items: list[AuditItem]) -> list[AuditItem]:
            done = {item.subject for item in items if item.outcome == Outcome.DONE}
            held = self._jobs([each for each in ids if str(each) in done], whole=False)
            stamps = {
                str(key): job_values.stamp_of(job.ad, with_hold=True) for key, job in held.items()
            }
            return [replace(item, stamp=stamps.get(item.subject, "")) for item in items]

        record = self._record(action.ability, condor_commands.for_jobs(action, ids), items)
        reason = getattr(action, "reason", "")
        return self._make(
            replace(record, attribute=job_values.attribute_of(action), reason=reason),
            lambda: self._pool.act(action, ids),
            stamped if isinstance(action, Hold) else list,
        )

    def _jobs(self, ids: Sequence[JobId], *, whole: bool) -> dict[JobId, Job | Factory]:
        with suppress(PoolError):
            return job_values.by_id(self._pool.jobs(ids, whole=whole)) if ids else {}
        return {}

    def act_on_machines(self, action: MachineAction, names: Sequence[str]) -> list[Result]:
        states, old = {True: "draining", False: "taking jobs"}, {}
        with suppress(PoolError):
            old = {each.name: states[each.is_draining] for each in self._pool.slots().machines}
        drains = isinstance(action, Drain)
        items = [AuditItem(subject=name, old=old.get(name), new=states[drains]) for name in names]
        nearest = condor_commands.for_machines(action, names)
        return self._make(
            self._record("drain" if drains else "undrain", nearest, items),
            lambda: self._pool.act_on_machines(action, names),
            lambda told: [replace(i, old=old.get(i.subject), new=states[drains]) for i in told],
        )

    def act_on_accounts(self, action: SetAccount, names: Sequence[str]) -> list[Result]:
        from scheduler_core.model.accounting import setting_of

        old = {
            ad.string("Name"): _figure(setting_of(ad, action.setting)) for ad in self._pool.users()
        }
        items = [
            AuditItem(subject=name, old=old.get(name), new=_figure(action.value)) for name in names
        ]
        record = self._record(action.ability, condor_commands.for_accounts(action, names), items)
        return self._make(
            replace(record, attribute=action.setting),
            lambda: self._pool.act_on_accounts(action, names),
        )

    def replace_policy(self, text: str, *, replacing: str | None = None) -> None:
        from scheduler_core.files.pool_toml.dotted_keys import differences

        # Naming the old text makes sure that the old values are those that were replaced.
        old = self._pool.read_policy().text if replacing is None else replacing
        items = [
            AuditItem(subject=key, old=was, new=new) for key, was, new in differences(old, text)
        ]
        self._make_whole(
            self._record(
                Ability.POLICY, ["condor_reconfig"], items or [AuditItem(subject="pool.toml")]
            ),
            lambda: self._pool.replace_policy(text, replacing=old),
        )

    def stop(self, *, kill_jobs: bool) -> None:
        command = "condor_off -fast" if kill_jobs else "condor_off -peaceful"
        item = AuditItem(subject=self.info.name, old="running", new="stopped")
        self._make_whole(
            self._record(Ability.STOP, [command], [item]),
            lambda: self._pool.stop(kill_jobs=kill_jobs),
        )

    def reschedule(self) -> list[Result]:
        items = [AuditItem(subject=self.info.name)]
        record = self._record(Ability.RESCHEDULE, ["condor_reschedule"], items)
        return self._make(record, self._pool.reschedule)

    def submit(
        self, file: Path, macros: Mapping[str, str] | None = None, *, dry_run: bool = False
    ) -> Submission:
        if dry_run:
            return self._pool.submit(file, macros, dry_run=True)
        made = []

        def submit() -> list[Result]:
            made.append(self._pool.submit(file, macros))
            return [Result(span, Outcome.DONE) for span in _spans(made[0].jobs)]

        words = [*(f"{name}={value}" for name, value in (macros or {}).items()), str(file)]
        command = shlex.join(["condor_submit", *words])
        self._make(self._record(Ability.SUBMIT, [command], [AuditItem(subject=str(file))]), submit)
        return made[0]

    def _record(
        self, action: str, nearest: Iterable[str], items: Iterable[AuditItem]
    ) -> AuditRecord:
        if self._identity is None:
            # Only once, so that a silent schedd does not hold up each batch.
            self._identity = ""
            with suppress(PoolError):
                self.identity()
        return AuditRecord(
            id="",
            time=round(time.time(), 3),
            user=_login(),
            identity=self._identity,
            pool=self.info.name,
            kind=self.info.kind,
            action=action,
            commands=() if self._runs_tools else tuple(nearest),
            items=tuple(items),
        )

    def _make_whole(self, record: AuditRecord, change: Callable[[], None]) -> None:
        """For a change that happens to all of its subjects, or raises."""

        def results() -> list[Result]:
            change()
            return [Result(item.subject, Outcome.DONE) for item in record.items]

        self._make(record, results)

    def _make(
        self,
        record: AuditRecord,
        change: Callable[[], list[Result]],
        complete: Callable[[list[AuditItem]], list[AuditItem]] = list,
    ) -> list[Result]:
        record_id, part, note = next_part()
        record = replace(record, id=record_id, note=note)
        self._write(_all(record, Outcome.UNKNOWN, _NO_ANSWER), part)
        self.last_change = record_id
        lines = list(record.commands)
        try:
            with logging_commands(lines):
                results = change()
        except (PoolError, KeyboardInterrupt) as error:
            outcome = Outcome.DENIED if isinstance(error, BadRequest | Refused) else Outcome.UNKNOWN
            record = replace(record, commands=tuple(lines))
            self._conclude(_all(record, outcome, str(error) or _NO_ANSWER), part)
            raise
        asked = {item.subject: item for item in record.items}
        items = complete([_concluded(asked, each) for each in results])
        self._conclude(replace(record, commands=tuple(lines), items=tuple(items)), part)
        return results

    def _write(self, record: AuditRecord, part: int) -> None:
        try:
            self.trail.append(record, part)
        except OSError as error:
            self._complain(f"a change was not recorded in {self.trail.path}: {error.strerror}")

    def _conclude(self, record: AuditRecord, part: int) -> None:
        self._write(record, part)
        if self._syslog:
            from scheduler_core.audit.syslog import send_to_syslog
            from scheduler_core.transport.runner import ToolError

            try:
                send_to_syslog(self._syslog, record)
            except ToolError as error:
                self._complain(f"a change did not reach syslog: {error}")

    def _complain(self, trouble: str) -> None:
        self.troubles = tuple(dict.fromkeys((*self.troubles, trouble)))


def auditor_of(pool: Pool) -> AuditedPool | None:
    return next((each for each in layers(pool) if isinstance(each, AuditedPool)), None)


def _job_item(action: JobAction, job_id: JobId, before: Job | Factory | None) -> AuditItem:
    item = AuditItem(subject=str(job_id), old=None, new=job_values.new_value(action))
    if before is None:
        return item
    stamp = (
        job_values.stamp_of(before.ad, with_hold=False) if job_values.attribute_of(action) else ""
    )
    owner = before.ad.string("Owner")
    return replace(item, owner=owner, old=job_values.old_value(action, before), stamp=stamp)


def _spans(jobs: Iterable[Job]) -> Iterator[str]:
    """Each cluster's first and last job. A line with each of a million would clog the trail."""
    for _, cluster in groupby((job.id for job in jobs), lambda each: (each.schedd, each.cluster)):
        first, *others = cluster
        yield f"{first} to {others[-1]}" if others else str(first)


def _concluded(asked: Mapping[str, AuditItem], result: Result) -> AuditItem:
    subject = str(result.subject)
    if subject in asked:
        return replace(asked[subject], outcome=result.outcome, message=result.message)
    return AuditItem(subject=subject, outcome=result.outcome, message=result.message)


def _all(record: AuditRecord, outcome: Outcome, message: str) -> AuditRecord:
    items = (replace(item, outcome=outcome, message=message) for item in record.items)
    return replace(record, items=tuple(items))


def _figure(value: float | None) -> str:
    return "" if value is None else f"{value:.15g}"


def _login() -> str:
    try:
        name = pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        name = str(os.getuid())
    sudoer = os.environ.get("SUDO_USER", name)
    return f"{name}@{os.uname().nodename}" + (f" (sudo by {sudoer})" if sudoer != name else "")
