"""One run of a command: its arguments, and its pool, opened when it is first needed."""

from argparse import Namespace
from contextlib import ExitStack
from functools import cached_property

from condor_tui.sources import (
    CondorSource,
    DumpSource,
    EmbeddedSource,
    SampleSource,
    Source,
    default_source,
    open_pool,
)
from condor_tui.typed import parse_typed
from scheduler_core.classad import Expr
from scheduler_core.model import Job, JobRef, Listing, Slot, Snapshot
from scheduler_core.pools import BadRequest, Pool, Unreachable


class Invocation:
    def __init__(self, args: Namespace, cleanup: ExitStack) -> None:
        self.args = args
        self._cleanup = cleanup

    @cached_property
    def named_source(self) -> Source | None:
        args = self.args
        named: dict[str, Source] = {}
        if args.snapshot is not None:
            named["--snapshot"] = DumpSource(args.snapshot)
        if args.condor or args.pool is not None or args.schedd is not None:
            named["--condor"] = CondorSource(args.pool, args.schedd)
        if args.state is not None:
            named["--state"] = EmbeddedSource(args.state)
        if args.demo:
            named["--demo"] = SampleSource("demo")
        if args.sample is not None:
            named["--sample"] = SampleSource(args.sample)
        if len(named) > 1:
            raise BadRequest(f"name one pool only, not {' and '.join(named)}")
        return next(iter(named.values()), None)

    @cached_property
    def source(self) -> Source | None:
        return self.named_source or default_source()

    @cached_property
    def pool(self) -> Pool:
        if self.source is None:
            raise BadRequest(
                "there is no pool here: HTCondor is not set up, and you have no embedded pool; "
                "name one with --snapshot, --condor, --state or --demo"
            )
        return self._cleanup.enter_context(open_pool(self.source, read_only=self.args.read_only))

    @property
    def constraint(self) -> Expr | None:
        return None if self.args.constraint is None else parse_typed(self.args.constraint)

    @property
    def refs(self) -> list[JobRef] | None:
        return [job_ref(text) for text in self.args.jobs] or None


def job_ref(text: str) -> JobRef:
    try:
        return JobRef.parse(text)
    except ValueError as error:
        raise BadRequest(str(error)) from None


def one_job(ref: JobRef, listing: Listing) -> Job:
    """The job that `ref` means among those it covers. A cluster means its first job."""
    schedds = sorted({job.id.schedd for job in listing.jobs})
    if len(schedds) > 1:
        choices = " or ".join(str(ref._replace(schedd=name)) for name in schedds)
        raise BadRequest(f"job {ref} is on several schedds; write {choices}")
    if listing.jobs:
        return min(listing.jobs, key=lambda job: job.id)
    _raise_if_unreachable(listing)
    raise BadRequest(f"there is no job {ref} in the queue")


def one_slot(name: str, snapshot: Snapshot) -> Slot:
    """The slot of that name in any letter case, or else the first slot of that machine."""
    wanted = name.lower()
    tests = (
        lambda slot: slot.name.lower() == wanted,
        lambda slot: slot.name.lower().startswith((f"{wanted}.", f"{wanted}@")),
        lambda slot: f"{slot.startd.lower()}.".startswith((f"{wanted}.", f"{wanted}@")),
        lambda slot: slot.machine.lower() == wanted,
    )
    for test in tests:
        found = list(filter(test, snapshot.slots))
        if len({slot.startd for slot in found}) > 1:
            names = ", ".join(slot.name for slot in found[:3])
            raise BadRequest(f"{name} could mean several slots, such as {names}")
        if found:
            return min(found, key=lambda slot: (slot.is_dynamic, slot.name))
    _raise_if_unreachable(snapshot)
    raise BadRequest(f"there is no slot {name}")


def _raise_if_unreachable(listing: Listing) -> None:
    for feed in listing.failures:
        raise Unreachable(f"{feed.name}: {feed.problem}")
