"""Reading and changing the schedds' records of users, and finding out whether each change took."""

import time
from collections.abc import Mapping, Sequence
from itertools import chain

from scheduler_core.classad import ClassAd
from scheduler_core.condor_cli.schedd import Schedd
from scheduler_core.model import Feed
from scheduler_core.model.actions import Answer, Outcome, Result, UserAction
from scheduler_core.model.user_records import UserRecord, UserRecords, enforces_caps
from scheduler_core.pools.condor.cache.schedds import ScheddList
from scheduler_core.pools.condor.job_actions import outcome_of
from scheduler_core.support.poller import at_once
from scheduler_core.transport.runner import ToolError


def read_records(schedd_list: ScheddList, schedds: Mapping[str, Schedd]) -> UserRecords:
    """`schedds` are by the `JobId.schedd` of their jobs."""
    ads = {ad.string("Name"): ad for ad in schedd_list.ads}

    def read(label: str) -> tuple[list[UserRecord], Feed]:
        schedd = schedds[label]
        is_enforced = enforces_caps(ads.get(schedd.name, ClassAd()))
        try:
            records = [UserRecord(ad, label, is_enforced) for ad in schedd.user_records()]
        except ToolError as error:
            return [], Feed(name=schedd.name, read_at=None, problem=str(error), schedd=label)
        return records, Feed(name=schedd.name, read_at=time.time(), schedd=label)

    answers = at_once(read, list(schedds))
    feeds = (*(feed for _, feed in answers), *schedd_list.gaps)
    return UserRecords(tuple(chain.from_iterable(records for records, _ in answers)), feeds)


def act_on_users(
    schedd_list: ScheddList, schedds: Mapping[str, Schedd], action: UserAction, names: Sequence[str]
) -> list[Result]:
    """A result for each record that a name covers, and for each name that covers none."""
    plan = read_records(schedd_list, schedds).plan(action, names)

    def send(record: UserRecord) -> Answer | None:
        try:
            schedds[record.schedd].change_user(action, record.user)
        except ToolError as error:
            if (outcome := outcome_of(error)) is Outcome.DENIED:
                return outcome, f"only an admin of the schedd may do this: {error}"
            return outcome, f"the schedd did not confirm it: {error}"
        return None

    def confirmed(record: UserRecord) -> Answer:
        """HTCondor 23 reports success even where it has changed no record."""
        if after.get(record.id) == action.audit_fields().new:
            return Outcome.DONE, ""
        return Outcome.UNKNOWN, "it was sent, but the schedd does not show it"

    failures = at_once(send, plan.records)
    changed = {record.schedd: schedds[record.schedd] for record in plan.records}
    after = {it.id: it.value(type(action)) for it in read_records(schedd_list, changed).records}
    sent = zip(plan.records, failures, strict=True)
    return [*(Result(it.id, *(failure or confirmed(it))) for it, failure in sent), *plan.skipped]
