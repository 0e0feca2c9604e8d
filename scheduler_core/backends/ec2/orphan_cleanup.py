"""Clearing away instances and key pairs that carry this pool's tag, and belong to no run."""

import logging
from collections.abc import Mapping
from contextlib import suppress

from scheduler_core.backends.backend import pool_of
from scheduler_core.backends.ec2.client import EC2Client, Reply
from scheduler_core.backends.ec2.errors import EC2Error
from scheduler_core.backends.ec2.instance import SHUTTING_DOWN, TERMINATED, state_of
from scheduler_core.backends.ec2.journal import JournalEntry
from scheduler_core.backends.ec2.lifecycle import LifecycleContext
from scheduler_core.backends.ec2.request import POOL_TAG, RUN_TAG, tags_of
from scheduler_core.scheduler.events import RunId

_log = logging.getLogger(__name__)
#: An account is looked at for this long after a run, in case something shows up late.
_LINGER_SECONDS = 3600
_GIVE_UP_SECONDS = 30 * 86_400


class OrphanCleanup:
    def __init__(self, client: EC2Client, context: LifecycleContext) -> None:
        self._client, self._context, self._live = client, context, context.live
        #: The journal entries of runs that are over.
        self.records: dict[RunId, JournalEntry] = {}
        self._may_have_keys = False
        self._last_problem = ""

    def add(self, record: JournalEntry) -> None:
        if self._context.journal.has(record.run):
            self.records[record.run] = record
            self._may_have_keys |= record.has_key_pair
            if record.forgotten_at is None:
                record.forgotten_at = self._context.clock().wall
                with suppress(OSError):
                    self._context.journal.save(record)

    def clear(self, listed: Mapping[RunId, list[Reply]], own: Mapping[RunId, str]) -> None:
        """Remove the orphans in a listing. `own` has the one instance of each run, where known."""
        leftovers = [
            (instance["InstanceId"], run)
            for run, instances in listed.items()
            for instance in instances
            if state_of(instance) not in (SHUTTING_DOWN, TERMINATED)
            and (run not in self._live or own.get(run, "") not in ("", instance["InstanceId"]))
        ]
        for name, run in leftovers:
            self._terminate(name, run)
        expired = self._older_than(_LINGER_SECONDS)
        try:
            if (self._may_have_keys and self.records) or any(r.has_key_pair for r in expired):
                self._delete_keys()
        except EC2Error as error:
            self.failed(error)
            return
        if not leftovers:
            self._drop(expired)

    def failed(self, error: EC2Error) -> None:
        host = self._client.account.host
        if self.records and self._last_problem != str(error):
            self._last_problem = str(error)
            _log.warning("the sweep of %s must wait: %s", host, error)
        for record in (abandoned := self._older_than(_GIVE_UP_SECONDS)):
            _log.warning("no longer sweeping %s for what is tagged %s", host, record.run)
        self._drop(abandoned)

    def _terminate(self, name: str, run: RunId) -> None:
        try:
            # Terminate one at a time, since one bad id would fail the call for all.
            self._client.call("TerminateInstances", InstanceIds=[name])
            _log.warning("terminated the leftover instance %s of run %s", name, run)
        except EC2Error as error:
            _log.warning("the leftover instance %s is still there: %s", name, error)

    def _delete_keys(self) -> None:
        pools = sorted(set(map(pool_of, self.records)))
        ours = [{"Name": f"tag:{POOL_TAG}", "Values": pools}]
        for key in self._client.call("DescribeKeyPairs", Filters=ours).get("KeyPairs", ()):
            tags = tags_of(key)
            if tags.get(POOL_TAG) in pools and RUN_TAG in tags and tags[RUN_TAG] not in self._live:
                self._client.call("DeleteKeyPair", KeyName=key["KeyName"])
        self._may_have_keys = False

    def _older_than(self, seconds: float) -> list[JournalEntry]:
        now = self._context.clock().wall
        return [each for each in self.records.values() if now - (each.forgotten_at or 0) > seconds]

    def _drop(self, records: list[JournalEntry]) -> None:
        for record in records:
            self._context.journal.remove(record.run)
            del self.records[record.run]
