"""Polling one account: a listing, a step for each run, and the cleanup of orphans."""

from collections import defaultdict
from collections.abc import Container
from functools import partial

from scheduler_core.backends.backend import pool_of
from scheduler_core.backends.ec2.client import EC2Account, EC2Client, Reply
from scheduler_core.backends.ec2.errors import NOT_ALLOWED, EC2Error, EC2Refused
from scheduler_core.backends.ec2.lifecycle import Lifecycle, LifecycleContext
from scheduler_core.backends.ec2.orphan_cleanup import OrphanCleanup
from scheduler_core.backends.ec2.request import POOL_TAG, RUN_TAG, tags_of
from scheduler_core.policy.ec2_access import why_denied
from scheduler_core.scheduler.events import RunId, Stopped
from scheduler_core.support.poller import back_off

#: AWS takes a burst of five launches, and then two a second.
_BURST, _BURST_SECONDS = 5, 2.5
#: The longest pause while an instance is starting or ending.
_HURRY_SECONDS = 5
_MOST_FILTER_VALUES = 200


class AccountPoll:
    """Polls one account. The event loop only adds to `runs`. `live` has every account's runs."""

    def __init__(
        self, account: EC2Account, around: LifecycleContext, live: Container[RunId]
    ) -> None:
        self.runs: dict[RunId, Lifecycle] = {}
        self._service, self._around = EC2Client(account), around
        self.sweep = OrphanCleanup(self._service, around, live)
        self._failures = self._launches_left = 0
        self._next_burst = float("-inf")

    @property
    def is_idle(self) -> bool:
        return not self.runs and not self.sweep.records

    def round(self) -> float:
        """Poll once. Returns the seconds until the next round."""
        interval = self._around.config.ec2.poll_interval
        runs = self._needing_the_service()
        if not runs and not self.sweep.records:
            return interval
        try:
            self._open(runs)
            listed = self._list(runs)
        except EC2Error as trouble:
            for life in runs:
                life.cannot_go_on(trouble)
            self.sweep.failed(trouble)
            self._failures += 1
            return back_off(self._failures)
        # Launches come last, since they are the slowest.
        runs = sorted((life for life in runs if not life.ending), key=lambda life: life.has_nothing)
        went_well = [self._step(life, listed.get(life.run.id, [])) for life in runs]
        self.sweep.clear(listed, {life.run.id: life.record.instance for life in runs})
        self._failures = 0 if all(went_well) else self._failures + 1
        if all(life.is_steady or life.ending for life in runs):
            return interval
        return min(interval, max(_HURRY_SECONDS, back_off(self._failures)))

    def _needing_the_service(self) -> list[Lifecycle]:
        """The runs that need a call to the service. The others are dealt with here."""
        runs = []
        for life in list(self.runs.values()):
            if life.is_forgotten:
                self.sweep.take(life.record)
                del self.runs[life.run.id]
            elif life.ending:
                life.end(life.ending)
            elif life.has_nothing and (life.must_end or not life.may_launch):
                life.end(Stopped())
            elif life.has_nothing and (denial := why_denied(life.run.ad, self._around.config)):
                life.cannot_go_on(EC2Refused(denial, NOT_ALLOWED))
            else:
                runs.append(life)
        return runs

    def _open(self, runs: list[Lifecycle]) -> None:
        try:
            self._service.open()
        except EC2Error as trouble:
            if not self._service.is_open:
                raise
            # The keys that we have still serve to watch and to terminate.
            for life in runs:
                if life.has_nothing:
                    life.cannot_go_on(trouble)

    def _list(self, runs: list[Lifecycle]) -> dict[RunId, list[Reply]]:
        pools = {*(pool_of(life.run.id) for life in runs), *map(pool_of, self.sweep.records)}
        listed: defaultdict[RunId, list[Reply]] = defaultdict(list)
        unseen = {life.record.instance: life.run.id for life in runs if life.record.instance}
        for instance in self._service.instances(f"tag:{POOL_TAG}", sorted(pools)):
            # Not every service applies a filter.
            tags = tags_of(instance)
            if tags.get(POOL_TAG) in pools and (run := tags.get(RUN_TAG)):
                listed[unseen.pop(instance["InstanceId"], run)].append(instance)
        # Somebody may have taken our tags off.
        by_id, ids = partial(self._service.instances, "instance-id"), sorted(unseen)
        for start in range(0, len(ids), _MOST_FILTER_VALUES):
            for instance in by_id(ids[start : start + _MOST_FILTER_VALUES]):
                if run := unseen.pop(instance["InstanceId"], None):
                    listed[run].append(instance)
        return listed

    def _step(self, life: Lifecycle, instances: list[Reply]) -> bool:
        known = life.record.instance
        own = [each for each in instances if known in ("", each["InstanceId"])]
        try:
            if own:
                life.follow(self._service, own[0])
            elif not life.has_nothing:
                life.miss(self._service)
            elif not life.must_end and self._may_launch():
                life.launch(self._service)
        except EC2Error as trouble:
            life.cannot_go_on(trouble)
            return False
        return True

    def _may_launch(self) -> bool:
        now = self._around.clock().monotonic
        if now >= self._next_burst:
            self._launches_left, self._next_burst = _BURST, now + _BURST_SECONDS
        self._launches_left -= 1
        return self._launches_left >= 0
