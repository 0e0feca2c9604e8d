"""One run from launch to a confirmed end. Each step follows a listing, and may raise EC2Error."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass

from scheduler_core.backends.backend import Report
from scheduler_core.backends.ec2 import instance as described
from scheduler_core.backends.ec2 import request
from scheduler_core.backends.ec2.client import EC2Client, Reply
from scheduler_core.backends.ec2.errors import (
    MAY_BE_LOST,
    NOT_EQUIPPED,
    EC2Error,
    EC2Refused,
    RetryLater,
)
from scheduler_core.backends.ec2.journal import EC2Journal, JournalEntry
from scheduler_core.backends.ec2.user_files import public_key_of
from scheduler_core.backends.ec2.volumes_and_address import equip, needs_equipment, usable_address
from scheduler_core.classad import ClassAd
from scheduler_core.files.pool_toml.model import PoolConfig
from scheduler_core.scheduler.commands import Run
from scheduler_core.scheduler.events import (
    Ending,
    Exited,
    RunEnded,
    RunFailed,
    RunNoted,
    RunReport,
    RunSilent,
    RunStarted,
    RunWaiting,
    Stopped,
)
from scheduler_core.scheduler.step import Instant
from scheduler_core.support.poller import back_off

#: The job's launches that have failed in a row. The back-off grows with it.
_FAILURES = "EC2LaunchFailures"
#: What AWS may say of an instance that it has only just listed as running.
_TOO_EARLY = ("InvalidInstanceID.NotFound", "IncorrectInstanceState")


@dataclass(slots=True)
class LifecycleContext:
    journal: EC2Journal
    #: Safe to call from any thread.
    report: Report
    clock: Callable[[], Instant]
    config: PoolConfig


def not_launched(trouble: EC2Error, failures: int = 1) -> Ending:
    if isinstance(trouble, EC2Refused):
        return RunFailed(f"No instance was launched: {trouble}", *trouble.hold)
    return Stopped(str(trouble), back_off(failures))


class Lifecycle:
    """A run. The event loop sets only the first four attributes, and its thread the rest."""

    def __init__(self, run: Run, record: JournalEntry, around: LifecycleContext) -> None:
        self.may_launch = self.must_end = self.is_forgotten = False
        #: The last report of each kind. Once it is emptied, the reports are made again.
        self.said: dict[type, RunReport] = {}
        self.run, self.record, self._around = run, record, around
        self.ending: Ending | None = None
        self.is_steady = False
        self._missing_since: float | None = None
        self._first_tries: dict[str, float] = {}

    @property
    def has_nothing(self) -> bool:
        """Whether the run is certain to have no instance."""
        return not self.record.may_exist

    def end(self, ending: Ending) -> None:
        self.ending = ending
        self._say(RunEnded(self.run.id, ending))

    def cannot_go_on(self, trouble: EC2Error) -> None:
        """End the run after an error. One that may have an instance is only reported silent."""
        if not self.has_nothing:
            self._say(RunSilent(self.run.id, str(trouble)))
            return
        failures = 0 if isinstance(trouble, EC2Refused) else self.run.ad.integer(_FAILURES) + 1
        self._around.report(RunNoted(self.run.id, ClassAd({_FAILURES: failures})))
        self.end(not_launched(trouble, failures))

    def launch(self, service: EC2Client) -> None:
        run, record = self.run, self.record
        wanted, raw = request.launch_request(run), request.raw_parameters(run.ad)
        usable_address(service, run.ad)
        if "KeyName" not in wanted and (path := run.ad.string("EC2KeyPairFile")):
            wanted["KeyName"] = self._import_key(service, public_key_of(run.uid, path))
        record.may_exist, record.identity = True, service.identity
        try:
            self._save()
            launched = service.call("RunInstances", raw, **wanted).get("Instances")
        except (RetryLater, EC2Refused) as trouble:
            record.may_exist = False
            self._save()
            if trouble.code == "IdempotentInstanceTerminated":
                self.end(self._outcome(Exited()))
            elif not self._is_key_on_its_way(trouble):
                raise
            return
        if not launched or "InstanceId" not in launched[0]:
            raise service.unusable_reply("RunInstances")
        self.follow(service, launched[0])

    def follow(self, service: EC2Client, instance: Reply) -> None:
        record, state = self.record, described.state_of(instance)
        self._missing_since, self.is_steady = None, False
        if record.instance != instance["InstanceId"]:
            record.may_exist, record.instance = True, instance["InstanceId"]
            self._save()
        attributes = described.attributes_of(instance, record.run, record.account)
        self._say(RunNoted(record.run, attributes.updated({_FAILURES: 0})))
        if state == described.TERMINATED:
            ending = Stopped() if record.is_killed else described.ending_of(instance)
            self.end(self._outcome(ending))
            return
        if state in described.HALTED:
            service.call("TerminateInstances", InstanceIds=[record.instance])
        elif (self.must_end or record.refusal) and state != described.SHUTTING_DOWN:
            self._kill(service)
        elif state == described.PENDING and RunStarted not in self.said:
            self._say(RunWaiting(record.run, f"Its instance {record.instance} is starting"))
        elif state == described.RUNNING:
            self._say(RunStarted(record.run))
            self._equip(service, instance)
            self.is_steady = record.is_equipped
        self._say(RunSilent(record.run, ""))

    def miss(self, service: EC2Client) -> None:
        """Handle a run that may have an instance, when none is listed."""
        record, now = self.record, self._around.clock().monotonic
        self.is_steady = False
        if self._missing_since is None:
            self._missing_since = now
        if now - self._missing_since < self._around.config.ec2.visible_within:
            self._keep_looking(service)
        elif record.identity not in ("", service.identity):
            reason = (
                f"Its access key was changed, and the new one shows no instance tagged "
                f"{record.run}; if the old key's account still has it, terminate it there"
            )
            self.end(RunFailed(reason, *MAY_BE_LOST))
        elif record.instance:
            self.follow(service, described.purged(record.instance))
        else:
            record.may_exist, self._missing_since = False, None
            self._save()

    def _keep_looking(self, service: EC2Client) -> None:
        record = self.record
        if not record.instance:
            doubt = "its launch got no answer, and no instance is listed so far"
        else:
            doubt = f"its instance {record.instance} is not listed at present"
        self._say(RunSilent(record.run, doubt))
        if (self.must_end or record.refusal) and record.instance:
            self._kill(service)

    def _kill(self, service: EC2Client) -> None:
        if not self.record.is_killed:
            self.record.is_killed = True
            self._save()
        try:
            service.call("TerminateInstances", InstanceIds=[self.record.instance])
        except EC2Refused as refused:
            if refused.code != "InvalidInstanceID.NotFound":
                raise

    def _import_key(self, service: EC2Client, public_key: bytes) -> str:
        """Import the key under a name made of run and key, so one that exists is the right one."""
        run = self.run.id
        name = f"condor-tui-{run}-{hashlib.sha256(public_key).hexdigest()[:8]}"
        self.record.has_key_pair = True
        self._save()
        try:
            tags = request.tagging("key-pair", run, {})
            service.call(
                "ImportKeyPair", KeyName=name, PublicKeyMaterial=public_key, TagSpecifications=tags
            )
        except EC2Refused as refused:
            if refused.code != "InvalidKeyPair.Duplicate":
                raise
        return name

    def _is_key_on_its_way(self, trouble: EC2Error) -> bool:
        is_missing = self.record.has_key_pair and trouble.code == "InvalidKeyPair.NotFound"
        return is_missing and self._may_yet_be_seen("key pair")

    def _may_yet_be_seen(self, what: str) -> bool:
        """Whether `what` is new enough that some of the service's calls may not know it yet."""
        now = self._around.clock().monotonic
        waited = now - self._first_tries.setdefault(what, now)
        return waited < self._around.config.ec2.visible_within

    def _equip(self, service: EC2Client, instance: Reply) -> None:
        record = self.record
        if record.is_equipped:
            return
        try:
            equip(service, self.run.ad, instance)
        except EC2Refused as refused:
            if refused.code in _TOO_EARLY and self._may_yet_be_seen("instance"):
                raise
            record.refusal = str(refused)
            self._kill(service)
        else:
            record.is_equipped = True
            self._save()

    def _outcome(self, ending: Ending) -> Ending:
        """The ending to report. A run that went without its volumes or address has failed."""
        record = self.record
        if record.refusal:
            reason = f"Its instance {record.instance} was terminated: {record.refusal}"
        elif isinstance(ending, Exited) and needs_equipment(self.run.ad) and not record.is_equipped:
            reason = "Its instance ended before it could be given its volumes and its address"
        else:
            return ending
        return RunFailed(reason, *NOT_EQUIPPED)

    def _save(self) -> None:
        """Save the record. A full disk stops a launch, but not the end of an instance."""
        try:
            self._around.journal.save(self.record)
        except OSError as error:
            if not self.record.instance:
                raise RetryLater(f"its record cannot be saved: {error.strerror}") from None

    def _say(self, report: RunReport) -> None:
        if self.said.get(type(report)) != report:
            self.said[type(report)] = report
            self._around.report(report)
