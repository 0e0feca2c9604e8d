"""One run from launch to a confirmed end. Each step follows a listing, and may raise EC2Error."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field

from scheduler_core.backends.backend import Report
from scheduler_core.backends.ec2 import instance as described
from scheduler_core.backends.ec2 import request
from scheduler_core.backends.ec2.client import EC2Client, Reply
from scheduler_core.backends.ec2.errors import EC2Error, EC2Hold, EC2Refused, RetryLater
from scheduler_core.backends.ec2.journal import EC2Journal, JournalEntry
from scheduler_core.backends.ec2.user_files import public_key_of
from scheduler_core.backends.ec2.volumes_and_address import attach, has_attachments, usable_address
from scheduler_core.classad import ClassAd
from scheduler_core.files.pool_toml.model import PoolConfig
from scheduler_core.scheduler import events
from scheduler_core.scheduler.commands import Run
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
    config: PoolConfig = field(default_factory=PoolConfig)
    #: Every run that the scheduler has, on any account. The cleanup must leave these alone.
    live: set[events.RunId] = field(default_factory=set)


def not_launched(error: EC2Error, failures: int = 1) -> events.Ending:
    if isinstance(error, EC2Refused):
        return events.RunFailed(f"No instance was launched: {error}", *error.hold.value)
    return events.Stopped(str(error), back_off(failures))


class Lifecycle:
    """A run. The event loop sets only the first four attributes, and its thread the rest."""

    def __init__(self, run: Run, record: JournalEntry, context: LifecycleContext) -> None:
        self.may_launch = self.must_end = self.is_forgotten = False
        #: The last report of each kind. Once it is emptied, the reports are made again.
        self.reported: dict[type, events.RunReport] = {}
        self.run, self.record, self._context = run, record, context
        self.ending: events.Ending | None = None
        self.is_steady = False
        self._missing_since: float | None = None
        self._first_tries: dict[str, float] = {}

    @property
    def has_no_instance(self) -> bool:
        """Whether the run is certain to have no instance."""
        return not self.record.may_exist

    def end(self, ending: events.Ending) -> None:
        self.ending = ending
        self._report_once(events.RunEnded(self.run.id, ending))

    def handle_error(self, error: EC2Error) -> None:
        """End the run after an error. One that may have an instance is only reported silent."""
        if not self.has_no_instance:
            self._report_once(events.RunSilent(self.run.id, str(error)))
            return
        failures = 0 if isinstance(error, EC2Refused) else self.run.ad.integer(_FAILURES) + 1
        self._context.report(events.RunNoted(self.run.id, ClassAd({_FAILURES: failures})))
        self.end(not_launched(error, failures))

    def launch(self, client: EC2Client) -> None:
        run, record = self.run, self.record
        wanted, raw = request.launch_request(run), request.raw_parameters(run.ad)
        usable_address(client, run.ad)
        if "KeyName" not in wanted and (path := run.ad.string("EC2KeyPairFile")):
            wanted["KeyName"] = self._import_key(client, public_key_of(run.uid, path))
        record.may_exist, record.identity = True, client.identity
        try:
            self._save()
            launched = client.call("RunInstances", raw, **wanted).get("Instances")
        except (RetryLater, EC2Refused) as error:
            record.may_exist = False
            self._save()
            is_key_missing = record.has_key_pair and error.code == "InvalidKeyPair.NotFound"
            if error.code == "IdempotentInstanceTerminated":
                self.end(self._outcome(events.Exited()))
            elif not (is_key_missing and self._may_be_propagating("key pair")):
                raise
            return
        if not launched or "InstanceId" not in launched[0]:
            raise client.unusable_reply("RunInstances")
        self.follow(client, launched[0])

    def follow(self, client: EC2Client, instance: Reply) -> None:
        record, state = self.record, described.state_of(instance)
        self._missing_since, self.is_steady = None, False
        if record.instance != instance["InstanceId"]:
            record.may_exist, record.instance = True, instance["InstanceId"]
            self._save()
        attributes = described.attributes_of(instance, record.run, record.account)
        self._report_once(events.RunNoted(record.run, attributes.updated({_FAILURES: 0})))
        if state == described.TERMINATED:
            ending = events.Stopped() if record.is_killed else described.ending_of(instance)
            self.end(self._outcome(ending))
            return
        if state in described.HALTED:
            client.call("TerminateInstances", InstanceIds=[record.instance])
        elif (self.must_end or record.refusal) and state != described.SHUTTING_DOWN:
            self._kill(client)
        elif state == described.PENDING and events.RunStarted not in self.reported:
            waiting = f"Its instance {record.instance} is starting"
            self._report_once(events.RunWaiting(record.run, waiting))
        elif state == described.RUNNING:
            self._report_once(events.RunStarted(record.run))
            self._attach(client, instance)
            self.is_steady = record.is_equipped
        self._report_once(events.RunSilent(record.run, ""))

    def handle_missing(self, client: EC2Client) -> None:
        """Handle a run that may have an instance, when none is listed."""
        record, now = self.record, self._context.clock().monotonic
        self.is_steady = False
        if self._missing_since is None:
            self._missing_since = now
        if now - self._missing_since < self._context.config.ec2.visible_within:
            self._keep_looking(client)
        elif record.identity not in ("", client.identity):
            reason = (
                f"Its access key was changed, and the new one shows no instance tagged "
                f"{record.run}; if the old key's account still has it, terminate it there"
            )
            self.end(events.RunFailed(reason, *EC2Hold.MAY_BE_LOST.value))
        elif record.instance:
            self.follow(client, described.purged(record.instance))
        else:
            record.may_exist, self._missing_since = False, None
            self._save()

    def _keep_looking(self, client: EC2Client) -> None:
        record = self.record
        if not record.instance:
            problem = "its launch got no answer, and no instance is listed so far"
        else:
            problem = f"its instance {record.instance} is not listed at present"
        self._report_once(events.RunSilent(record.run, problem))
        if (self.must_end or record.refusal) and record.instance:
            self._kill(client)

    def _kill(self, client: EC2Client) -> None:
        if not self.record.is_killed:
            self.record.is_killed = True
            self._save()
        try:
            client.call("TerminateInstances", InstanceIds=[self.record.instance])
        except EC2Refused as refused:
            if refused.code != "InvalidInstanceID.NotFound":
                raise

    def _import_key(self, client: EC2Client, public_key: bytes) -> str:
        """Import the key under a name made of run and key, so one that exists is the right one."""
        run = self.run.id
        name = f"condor-tui-{run}-{hashlib.sha256(public_key).hexdigest()[:8]}"
        self.record.has_key_pair = True
        self._save()
        try:
            tags = request.tagging("key-pair", run, {})
            client.call(
                "ImportKeyPair", KeyName=name, PublicKeyMaterial=public_key, TagSpecifications=tags
            )
        except EC2Refused as refused:
            if refused.code != "InvalidKeyPair.Duplicate":
                raise
        return name

    def _may_be_propagating(self, what: str) -> bool:
        """Whether `what` is new enough that some of the service's calls may not know it yet."""
        now = self._context.clock().monotonic
        waited = now - self._first_tries.setdefault(what, now)
        return waited < self._context.config.ec2.visible_within

    def _attach(self, client: EC2Client, instance: Reply) -> None:
        record = self.record
        if record.is_equipped:
            return
        try:
            attach(client, self.run.ad, instance)
        except EC2Refused as refused:
            if refused.code in _TOO_EARLY and self._may_be_propagating("instance"):
                raise
            record.refusal = str(refused)
            self._kill(client)
        else:
            record.is_equipped = True
            self._save()

    def _outcome(self, ending: events.Ending) -> events.Ending:
        """The ending to report. A run that went without its volumes or address has failed."""
        record, ad = self.record, self.run.ad
        if record.refusal:
            reason = f"Its instance {record.instance} was terminated: {record.refusal}"
        elif isinstance(ending, events.Exited) and has_attachments(ad) and not record.is_equipped:
            reason = "Its instance ended before it could be given its volumes and its address"
        else:
            return ending
        return events.RunFailed(reason, *EC2Hold.NOT_ATTACHED.value)

    def _save(self) -> None:
        """Save the record. A full disk stops a launch, but not the end of an instance."""
        try:
            self._context.journal.save(self.record)
        except OSError as error:
            if not self.record.instance:
                raise RetryLater(f"its record cannot be saved: {error.strerror}") from None

    def _report_once(self, report: events.RunReport) -> None:
        if self.reported.get(type(report)) != report:
            self.reported[type(report)] = report
            self._context.report(report)
