"""A pool at one moment. Every pane and every diagnosis works on this, whatever the pool's kind."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from scheduler_core.classad import ClassAd, Context
from scheduler_core.model.job import Factory, Job, JobId
from scheduler_core.model.slot import Machine, Slot, machines_of
from scheduler_core.support.cancel import yielding

#: A live source's data that is older than this is stale, whatever the reason.
STALE_SECONDS = 60


@dataclass(frozen=True, slots=True, kw_only=True)
class Feed:
    """One place that data comes from: a schedd, a collector, our daemon or a dump."""

    name: str
    #: When it last answered, by this machine's clock; None if it never has.
    read_at: float | None
    #: Why its data is stale or missing, in a sentence; empty if all is well.
    problem: str = ""
    #: The `JobId.schedd` of the jobs that it gives; None if it gives no jobs.
    schedd: str | None = None
    #: Whether its problem is only the age of its data, so that it is still worth asking.
    is_only_old: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class KnobValue:
    """A configuration knob, as one daemon has it."""

    #: The kind of daemon, such as "startd"; "pool" where a source knows only one value for all.
    daemon: str
    name: str
    #: The expanded value; None if the knob is not defined there, or the daemon did not answer.
    value: str | None = None
    #: The file and line that set it, or such as "<Default>".
    source: str = ""
    #: Why the daemon gave no answer.
    problem: str = ""


@dataclass(frozen=True, kw_only=True)
class Listing:
    """Jobs, with how each source of them answered."""

    jobs: tuple[Job, ...] = ()
    factories: tuple[Factory, ...] = ()
    feeds: tuple[Feed, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def failures(self) -> list[Feed]:
        return [feed for feed in self.feeds if feed.problem]

    @property
    def failure_notes(self) -> list[str]:
        """A note on each failure, for an answer that goes on without its data."""
        return [f"{feed.name} is left out: {feed.problem}" for feed in self.failures]

    @property
    def time(self) -> float:
        """The pool's clock when the jobs were read, as near as we know it."""
        stamps = (job.ad.integer("ServerTime") for job in self.jobs[:1])
        return max(stamps, default=0) or max((feed.read_at or 0 for feed in self.feeds), default=0)

    @cached_property
    def job_by_id(self) -> Mapping[JobId, Job]:
        return {job.id: job for job in yielding(self.jobs, 1000)}


@dataclass(frozen=True, kw_only=True)
class Snapshot(Listing):
    """Pools reuse the `jobs` and `slots` tuples while nothing changes, so `is` detects change.

    A new field needs a row in `snapshot_parts.PARTS`.
    """

    #: The pool's clock; in a dump, the dump's own time.
    now: float
    slots: tuple[Slot, ...] = ()
    #: Startds that were drained and then switched off, so that they have no slots.
    stopped_machines: tuple[str, ...] = ()
    #: Jobs that were taken out of `jobs`, by the secret of theirs that a recording lacks.
    left_out: tuple[tuple[str, tuple[Job, ...]], ...] = ()
    #: Users and groups, with the attributes of `condor_userprio -long -modular`.
    users: tuple[ClassAd, ...] = ()
    #: The schedds' own ads, as `condor_status -schedd` gives them.
    schedds: tuple[ClassAd, ...] = ()
    #: The ads of the pool's other schedds, whose jobs this source does not read.
    other_schedds: tuple[ClassAd, ...] = ()
    #: The schedds' records of users and projects with a cap on running jobs, each with ScheddName.
    user_caps: tuple[ClassAd, ...] = ()
    #: None if unknown. The ad of a negotiator that was asked directly also has QueryTime, and
    #: QueryAnswered or QueryFailed.
    negotiators: tuple[ClassAd, ...] | None = None
    #: None unless they were read. Masters, collectors and startds, and what the masters and the
    #: schedds said when they were asked. docs/htcondor-daemons.md lists the added attributes.
    daemons: tuple[ClassAd, ...] | None = None
    #: The last ads of machines that fell silent and then dropped out of the collector.
    absent_slots: tuple[Slot, ...] = ()
    #: Jobs that have lately left the queue, if they were asked for. Their ads are not whole.
    history: tuple[Job, ...] = ()
    #: The configuration that is known, by upper-case knob. A missing knob is unknown, not unset.
    #: Where schedds disagree, each one's value is under KNOB@SCHEDD.
    settings: Mapping[str, str] = field(default_factory=dict)

    def take_indexes(self, earlier: "Snapshot") -> None:
        """Reuse the cached properties that `earlier` has built of the very same jobs or slots."""
        has_same_slots = self.slots is earlier.slots
        still_hold = {
            "job_by_id": self.jobs is earlier.jobs,
            "slot_by_name": has_same_slots,
            "machines": has_same_slots and self.stopped_machines == earlier.stopped_machines,
        }
        built = vars(earlier).copy()
        vars(self).update({name: built[name] for name in built if still_hold.get(name)})
        if "machines" not in vars(self):
            vars(self)["machines"] = self._machines(built.get("machines", ()))

    @cached_property
    def context(self) -> Context:
        return Context(now=self.now)

    @cached_property
    def slot_by_name(self) -> Mapping[str, Slot]:
        return {slot.name: slot for slot in self.slots}

    @cached_property
    def machines(self) -> tuple[Machine, ...]:
        return self._machines(())

    def _machines(self, earlier: Iterable[Machine]) -> tuple[Machine, ...]:
        stopped = (Machine(name, ()) for name in self.stopped_machines)
        return (*machines_of(yielding(self.slots, 1000), earlier), *stopped)
