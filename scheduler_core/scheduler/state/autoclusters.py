"""Idle jobs, gathered into autoclusters that no slot can tell apart, so one stands for all."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from scheduler_core.classad import Expr
from scheduler_core.classad.references import ANYTHING, UNSTEADY
from scheduler_core.matching.signature import Signature, signature_of
from scheduler_core.scheduler.state.jobs import Autocluster, Cluster, Fit, Place, QueuedJob
from scheduler_core.support.caching import bounded_cache

_ALWAYS_READ = frozenset({
    "requirements", "rank", "concurrencylimits", "jobuniverse", "gridresource", "niceuser",
    "handoffroute",
})  # fmt: skip
_NICE_KEYS = frozenset({"niceuser"})


class PriorityBand(NamedTuple):
    is_nice: bool
    #: The machine's Rank, negated so that the jobs which machines prefer come first.
    machine_rank: float
    user: str


class Autoclusters:
    def __init__(self) -> None:
        self._by_key: dict[Hashable, Autocluster] = {}
        self._roots = _ALWAYS_READ
        #: In order: the autoclusters never reviewed, those due for review, and those that need no
        #: slot.
        self.fresh: dict[Autocluster, None] = {}
        self.stale: list[Autocluster] = []
        self.slotless: dict[Autocluster, None] = {}
        #: The autoclusters whose matches may change with the time or the load.
        self.unsteady: set[Autocluster] = set()
        #: The autoclusters with fits, in order. `priority_order` finds a new place for the `moved`.
        self.bands: dict[PriorityBand, list[Place]] = {}
        self.moved: set[Autocluster] = set()

    def __iter__(self) -> Iterator[Autocluster]:
        return iter(self._by_key.values())

    def __len__(self) -> int:
        return len(self._by_key)

    def add(self, job: QueuedJob) -> None:
        signature, own = _significant_of(job, self._roots)
        key = (job.account, job.avoids, signature, own)
        autocluster = self._by_key.get(key)
        if autocluster is None:
            is_nice = job.ad_for(_NICE_KEYS).flag("NiceUser")
            autocluster = self._by_key[key] = Autocluster(key, job.account, is_nice)
            self.fresh[autocluster] = None
            if not UNSTEADY.isdisjoint(signature.read):
                self.unsteady.add(autocluster)
        autocluster.push(job)
        self._note_move(autocluster)

    def discard(self, job: QueuedJob) -> None:
        autocluster, job.autocluster = job.autocluster, None
        if autocluster is not None:
            autocluster.size -= 1
            self._note_move(autocluster)
            if not autocluster.size:
                del self._by_key[autocluster.key]
                self.unsteady.discard(autocluster)
                self.set_fits(autocluster, ())

    def set_fits(self, autocluster: Autocluster, fits: tuple[Fit, ...]) -> None:
        if fits != autocluster.fits:
            autocluster.fits = fits
            self._note_move(autocluster)
        self.fresh.pop(autocluster, None)
        self.slotless.pop(autocluster, None)
        if fits and not fits[0].machine:
            self.slotless[autocluster] = None

    def _note_move(self, autocluster: Autocluster) -> None:
        if autocluster.fits or autocluster.place:
            self.moved.add(autocluster)

    def forget_fits(self) -> None:
        for autocluster in self:
            autocluster.fits, autocluster.place, autocluster.placed_by = (), None, ()
        self.fresh, self.slotless, self.bands, self.moved = dict.fromkeys(self), {}, {}, set()

    def group_by(self, names: set[str]) -> None:
        """Regroup by these attributes too. None is ever dropped, to spare regrouping."""
        if not names <= self._roots:
            self._roots |= names
            for job in [job for autocluster in self for job in autocluster.members()]:
                self.discard(job)
                self.add(job)


def _significant_of(job: QueuedJob, roots: frozenset[str]) -> tuple[Signature, Hashable]:
    """The signature of the job's cluster, and the literals that the job has in place of those.

    Together they are as good as the job's own signature, without the cost of making its ad.
    """
    usual = _of_cluster(job.cluster, roots, ())
    if ANYTHING not in usual.read and usual.read.isdisjoint(job.own_keys):
        return usual, ()
    own = {name.lower(): value for name, value in job.own().items()} | {"procid": str(job.id.proc)}
    formulas = tuple((key, value) for key, value in own.items() if isinstance(value, Expr))
    shared = _of_cluster(job.cluster, roots, formulas) if formulas else usual
    if ANYTHING in (read := shared.read):
        return shared, job.id
    # A literal leads to no other name, so `read` holds for it too.
    literals = [(key, text) for key, text in own.items() if key in read and isinstance(text, str)]
    return shared, repr(literals) if literals else ()


@bounded_cache(64)
def _of_cluster(
    cluster: Cluster, roots: frozenset[str], changes: tuple[tuple[str, Expr], ...]
) -> Signature:
    return signature_of(cluster.common.updated(dict(changes)), roots)
