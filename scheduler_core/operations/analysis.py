"""Putting a question to a `PoolAnalysis`, with no more read of the pool than it needs."""

from collections.abc import Callable
from threading import Thread
from typing import TypeVar

from scheduler_core.classad import parse
from scheduler_core.diagnosis.analysis import slot_needs
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.findings import Diagnosis
from scheduler_core.diagnosis.past.dag_nodes import nodes_to_examine
from scheduler_core.model import Job, Snapshot
from scheduler_core.model.needs import Needs
from scheduler_core.operations.analyser import Analyser
from scheduler_core.operations.job_records import read_records
from scheduler_core.operations.why_routed_job import diagnose
from scheduler_core.pools import Pool
from scheduler_core.pools.for_diagnosis import with_whole_jobs
from scheduler_core.pools.widening import widening

Answer = TypeVar("Answer")


def read_for_diagnosis(pool: Pool, *, exactly: bool = False, held: bool = True) -> Snapshot:
    """The pool now, with jobs as `with_whole_jobs` gives them."""
    snapshot = pool.snapshot_for(slot_needs.for_jobs())
    return with_whole_jobs(pool, snapshot, exactly=exactly, held=held)


def analysed(pool: Pool, snapshot: Snapshot, question: Callable[[PoolAnalysis], Answer]) -> Answer:
    """As `widening`, for a question about any of the snapshot's jobs or slots."""
    analyser = Analyser(pool)
    return widening(
        pool,
        snapshot,
        lambda wider: question(analyser.of(wider)),
        lambda _: slot_needs.for_jobs([job.ad for job in snapshot.jobs]),
    )


def diagnose_afresh(pool: Pool, job: Job) -> tuple[Snapshot, Diagnosis]:
    """Diagnose one whole job, and give the pool as it was read for that."""
    # The parser is slow to build, so that is done while the pool answers.
    Thread(target=parse, args=["a + b"], daemon=True).start()
    has_nodes = job.is_dagman and job.status.is_on_a_slot
    records = read_records(pool, job, pool.snapshot_for(Needs()) if has_nodes else None)
    ads = [job.ad, *(node.ad for some in records.nodes.values() for node in nodes_to_examine(some))]
    if pool.info.as_of:
        snapshot = pool.snapshot()
    else:
        needs = slot_needs.for_jobs(ads) if ads[1:] else slot_needs.for_one_job(job.ad)
        snapshot = pool.snapshot_for(needs)
    analyser = Analyser(pool)

    def likely(key: str) -> Needs:
        own = slot_needs.for_jobs(ads) if key == "requirements" else Needs()
        return own | analyser.needs_of_rivals

    return snapshot, widening(
        pool,
        snapshot,
        lambda wider: diagnose(pool, analyser.of(wider), job, records),
        likely,
    )
