"""Polling one account: a listing, a step for each run, and the cleanup of orphans."""

from collections import defaultdict
from functools import partial

from scheduler_core.backends.backend import pool_of
from scheduler_core.backends.ec2.client import EC2Account, EC2Client, Reply
from scheduler_core.backends.ec2.errors import EC2Error, EC2Hold, EC2Refused
from scheduler_core.backends.ec2.lifecycle import Lifecycle, LifecycleContext
from scheduler_core.backends.ec2.orphan_cleanup import OrphanCleanup
from scheduler_core.backends.ec2.request import POOL_TAG, RUN_TAG, tags_of
from scheduler_core.policy.ec2_access import why_denied
from scheduler_core.scheduler.events import RunId, Stopped
from scheduler_core.support.poller import back_off

#: AWS takes a burst of five launches, and then two a second.
_BURST, _BURST_SECONDS = 5, 2.5
#: The longest pause while an instance is starting or ending.
_SHORT_POLL_SECONDS = 5
_MOST_FILTER_VALUES = 200


class AccountPoll:
    """Polls one account. The event loop only adds to `runs`."""

    def __init__(self, account: EC2Account, context: LifecycleContext) -> None:
        self.runs: dict[RunId, Lifecycle] = {}
        self._client, self._context = EC2Client(account), context
        self.cleanup = OrphanCleanup(self._client, context)
        self._failures = self._launches_left = 0
        self._next_burst = float("-inf")

    @property
    def is_idle(self) -> bool:
        return not self.runs and not self.cleanup.records

    def round(self) -> float:
        """Poll once. Returns the seconds until the next round."""
        interval = self._context.config.ec2.poll_interval
        runs = self._runs_to_poll()
        if not runs and not self.cleanup.records:
            return interval
        try:
            self._open(runs)
            listed = self._list(runs)
        except EC2Error as error:
            for lifecycle in runs:
                lifecycle.handle_error(error)
            self.cleanup.failed(error)
            self._failures += 1
            return back_off(self._failures)
        # Launches come last, since they are the slowest.
        runs = sorted((each for each in runs if not each.ending), key=lambda e: e.has_no_instance)
        succeeded = [self._step(lifecycle, listed.get(lifecycle.run.id, [])) for lifecycle in runs]
        self.cleanup.clear(listed, {each.run.id: each.record.instance for each in runs})
        self._failures = 0 if all(succeeded) else self._failures + 1
        if all(lifecycle.is_steady or lifecycle.ending for lifecycle in runs):
            return interval
        return min(interval, max(_SHORT_POLL_SECONDS, back_off(self._failures)))

    def _runs_to_poll(self) -> list[Lifecycle]:
        """The runs that need a call to the service. The others are dealt with here."""
        runs, config = [], self._context.config
        for lifecycle in list(self.runs.values()):
            if lifecycle.is_forgotten:
                self.cleanup.add(lifecycle.record)
                del self.runs[lifecycle.run.id]
            elif lifecycle.ending:
                lifecycle.end(lifecycle.ending)
            elif lifecycle.has_no_instance and (lifecycle.must_end or not lifecycle.may_launch):
                lifecycle.end(Stopped())
            elif lifecycle.has_no_instance and (denial := why_denied(lifecycle.run.ad, config)):
                lifecycle.handle_error(EC2Refused(denial, EC2Hold.NOT_ALLOWED))
            else:
                runs.append(lifecycle)
        return runs

    def _open(self, runs: list[Lifecycle]) -> None:
        try:
            self._client.open()
        except EC2Error as error:
            if not self._client.is_open:
                raise
            # The keys that we have still serve to watch and to terminate.
            for lifecycle in runs:
                if lifecycle.has_no_instance:
                    lifecycle.handle_error(error)

    def _list(self, runs: list[Lifecycle]) -> dict[RunId, list[Reply]]:
        pools = {*(pool_of(each.run.id) for each in runs), *map(pool_of, self.cleanup.records)}
        listed: defaultdict[RunId, list[Reply]] = defaultdict(list)
        unseen = {each.record.instance: each.run.id for each in runs if each.record.instance}
        for instance in self._client.instances(f"tag:{POOL_TAG}", sorted(pools)):
            # Not every service applies a filter.
            tags = tags_of(instance)
            if tags.get(POOL_TAG) in pools and (run := tags.get(RUN_TAG)):
                listed[unseen.pop(instance["InstanceId"], run)].append(instance)
        # Somebody may have taken our tags off.
        by_id, ids = partial(self._client.instances, "instance-id"), sorted(unseen)
        for start in range(0, len(ids), _MOST_FILTER_VALUES):
            for instance in by_id(ids[start : start + _MOST_FILTER_VALUES]):
                if run := unseen.pop(instance["InstanceId"], None):
                    listed[run].append(instance)
        return listed

    def _step(self, lifecycle: Lifecycle, instances: list[Reply]) -> bool:
        known = lifecycle.record.instance
        own = [each for each in instances if known in ("", each["InstanceId"])]
        try:
            if own:
                lifecycle.follow(self._client, own[0])
            elif not lifecycle.has_no_instance:
                lifecycle.handle_missing(self._client)
            elif not lifecycle.must_end and self._may_launch():
                lifecycle.launch(self._client)
        except EC2Error as error:
            lifecycle.handle_error(error)
            return False
        return True

    def _may_launch(self) -> bool:
        now = self._context.clock().monotonic
        if now >= self._next_burst:
            self._launches_left, self._next_burst = _BURST, now + _BURST_SECONDS
        self._launches_left -= 1
        return self._launches_left >= 0
