"""The schedds' records of users: who may submit, and how many jobs each may run."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import NamedTuple

from scheduler_core.classad import ClassAd
from scheduler_core.model.actions import (
    Answer,
    CapUser,
    DisableUser,
    EnableUser,
    Outcome,
    Result,
    UserAction,
)
from scheduler_core.model.snapshot import Feed, Snapshot


def release_of(daemon: ClassAd) -> tuple[int, ...]:
    """Such as (25, 14). It is empty, and so older than any, if the ad does not say."""
    return tuple(map(int, re.findall(r"\d+", daemon.string("CondorVersion"))[:2]))


def enforces_caps(schedd: ClassAd) -> bool:
    """An older schedd accepts a user's MaxJobsRunning, and ignores it."""
    return release_of(schedd) >= (25, 4)


@dataclass(frozen=True, slots=True)
class UserRecord:
    #: As `condor_qusers` gives it.
    ad: ClassAd
    #: As in a JobId, this is set exactly when the pool covers several schedds.
    schedd: str = ""
    is_cap_enforced: bool = True

    @property
    def user(self) -> str:
        return self.ad.string("User")

    @property
    def id(self) -> str:
        return f"{self.schedd}#{self.user}" if self.schedd else self.user

    @property
    def is_disabled(self) -> bool:
        return "Enabled" in self.ad and not self.ad.flag("Enabled")

    @property
    def reason(self) -> str:
        return self.ad.string("DisableReason") if self.is_disabled else ""

    @property
    def cap(self) -> int | None:
        cap = self.ad.integer("MaxJobsRunning", -1)
        return None if cap < 0 else cap

    @property
    def is_restricted(self) -> bool:
        return self.is_disabled or self.cap is not None

    @property
    def spellings(self) -> set[str]:
        """Each `[SCHEDD#]NAME[@DOMAIN]` that covers this record."""
        names = {self.user, self.user.partition("@")[0]}
        return names | {f"{self.ad.string('ScheddName')}#{name}" for name in names}

    def value(self, action: type[UserAction]) -> str:
        """What that kind of action changes, in the words of its audit record."""
        if action is CapUser:
            return CapUser(self.cap).audit_fields().new
        return DisableUser(self.reason).audit_fields().new if self.is_disabled else "enabled"

    def ruled_out(self, action: UserAction) -> Answer | None:
        if not isinstance(action, CapUser):
            is_so = self.is_disabled == isinstance(action, DisableUser)
            return (Outcome.UNCHANGED, f"already {self.value(type(action))}") if is_so else None
        if action.jobs is not None and not self.is_cap_enforced:
            problem = "a schedd before HTCondor 25.4 would accept a cap and not enforce it"
            return Outcome.DENIED, f"{problem}, and this is not known to be later; set a ceiling"
        return (Outcome.UNCHANGED, "it already was as asked") if self.cap == action.jobs else None


class UserPlan(NamedTuple):
    #: The records to change.
    records: list[UserRecord]
    skipped: list[Result]
    #: Consequences that the person should know of before saying yes.
    notes: list[str]


@dataclass(frozen=True)
class UserRecords:
    """Records, with how each schedd answered."""

    records: Sequence[UserRecord] = ()
    feeds: Sequence[Feed] = ()

    @classmethod
    def saved_in(cls, snapshot: Snapshot) -> "UserRecords":
        ads = (ad for ad in snapshot.user_caps if "User" in ad)
        has_several = len(snapshot.schedds) > 1
        return cls([UserRecord(ad, ad.string("ScheddName") * has_several) for ad in ads])

    @property
    def failures(self) -> list[Feed]:
        return [feed for feed in self.feeds if feed.problem]

    def named(self, name: str) -> list[UserRecord]:
        return [record for record in self.records if name in record.spellings]

    def plan(self, action: UserAction, names: Iterable[str]) -> UserPlan:
        """Only records that exist are changed, since `condor_qusers -enable` may make one."""
        chosen: dict[str, UserRecord] = {}
        skipped, notes = [], []
        restricts = not isinstance(action, EnableUser) and action != CapUser(None)
        for name in dict.fromkeys(names):
            found = self.named(name)
            at, _, user = name.rpartition("#")
            feeds = [feed for feed in self.feeds if at in ("", feed.name)]
            silent = [feed for feed in feeds if feed.problem]
            for feed in silent:
                subject = f"{feed.schedd}#{user}" if feed.schedd else user
                problem = f"not tried, as {feed.name} failed: {feed.problem}"
                skipped.append(Result(subject, Outcome.UNKNOWN, problem))
            by_schedd = Counter(record.schedd for record in found)
            if len(by_schedd) < len(found):
                choices = " or ".join(sorted({record.user for record in found}))
                skipped.append(Result(name, Outcome.DENIED, f"it is ambiguous; write {choices}"))
            elif found:
                chosen |= {record.id: record for record in found}
                notes += [
                    f"{feed.name} has no record of {user}, so this does not hold there."
                    for feed in feeds
                    if not (feed.problem or feed.schedd in by_schedd) and restricts
                ]
            elif not silent:
                skipped.append(Result(name, Outcome.NOT_FOUND, self._no_record(name)))
        answers = [(record, record.ruled_out(action)) for record in chosen.values()]
        skipped += [Result(record.id, *answer) for record, answer in answers if answer]
        return UserPlan([record for record, answer in answers if not answer], skipped, notes)

    def _no_record(self, name: str) -> str:
        known = {spelling for record in self.records for spelling in record.spellings}
        hints = (f"; did you mean {each}?" for each in get_close_matches(name, known, 1))
        return "no schedd has a record of that name" + "".join(hints)
