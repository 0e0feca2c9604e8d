"""What a match can read of a job. Two jobs that agree on that match alike."""

from collections.abc import Hashable

from scheduler_core.classad import Expr
from scheduler_core.classad.references import ANYTHING
from scheduler_core.matching.signature import Signature, signature_of
from scheduler_core.scheduler.state.jobs import Cluster, QueuedJob
from scheduler_core.support.caching import bounded_cache


def significant_of(job: QueuedJob, roots: frozenset[str]) -> tuple[Signature, Hashable]:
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
