"""The saved form of the scheduler's state.

This is a stored format: a release must read what earlier ones wrote. Each record is a JSON object,
so that keys can be added, and ads are kept as `{name: expression text}`.
"""

import json
from typing import Any

from scheduler_core.policy.fair_share import UsageAccount
from scheduler_core.scheduler.state.jobs import LiveRun, QueuedJob
from scheduler_core.scheduler.state.state import State, Unsaved
from scheduler_core.scheduler.step import RecordKey

POOL, CLUSTER, JOB, RUN = "pool", "cluster", "job", "run"
USAGE, MACHINE, RESERVED, RECEIPT = "usage", "machine", "reserved", "receipt"

encode = json.JSONEncoder(separators=(",", ":")).encode


def write_unsaved(state: State) -> None:
    unsaved, state.unsaved = state.unsaved, Unsaved()
    changes = state.out.changes
    if unsaved.counters:
        counters = {"token": state.token, "next_cluster": state.next_cluster}
        changes[RecordKey(POOL, "counters")] = encode(counters)
    for cluster in unsaved.clusters:
        record = {"uid": cluster.uid, "ad": {name: e.text for name, e in cluster.common.pairs()}}
        if (factory := state.factories.get(cluster.number)) and factory.is_paused:
            record["paused"] = True
        changes[RecordKey(CLUSTER, str(cluster.number))] = encode(record) if cluster.size else None
    for job in unsaved.jobs:
        is_kept = job.id in state.jobs or job.is_unmade
        changes[RecordKey(JOB, str(job.id))] = _job(job) if is_kept else None
    for run in unsaved.runs:
        changes[RecordKey(RUN, run.id)] = _run(run) if state.runs.get(run.id) is run else None
    for account in unsaved.accounts:
        changes[RecordKey(USAGE, encode(account))] = _usage(state, account)
    for machine in unsaved.machines:
        drain = machine.drain if machine.name in state.machines else None
        saved = drain and encode({"draining": True, "note": drain._asdict()})
        changes[RecordKey(MACHINE, machine.name)] = saved


def note_reserved(state: State, cluster: int, uid: int | None) -> None:
    """Record who has reserved a cluster number. A uid of None ends the reservation."""
    if uid is None:
        del state.reserved_clusters[cluster]
    else:
        state.reserved_clusters[cluster] = uid
    record = None if uid is None else encode({"uid": uid})
    state.out.changes[RecordKey(RESERVED, str(cluster))] = record


def _job(job: QueuedJob) -> str:
    record: dict[str, Any] = {
        "ad": job.own_texts(),
        "runs": job.runs_launched,
        "on_time": job.was_on_time,
        "unsettled_exit": job.has_unsettled_exit,
        "unmade": job.is_unmade,
        "kept_run": job.kept_run,
        "avoids": job.avoids,
    }
    return encode({k: v for k, v in record.items() if v}) if any(record.values()) else "{}"


def _run(run: LiveRun) -> str:
    return encode({
        "job": str(run.job.id),
        "grant": run.grant._asdict(),
        "phase": run.phase,
        "activity": run.activity,
        "entered_state": run.entered_state,
        "entered_activity": run.entered_activity,
        "stop_reason": run.stop_reason,
        "expired": run.is_expired,
        "place": run.place,
    })  # fmt: skip


def _usage(state: State, account: UsageAccount) -> str:
    balance = state.balance(account)
    record = {"recent": balance.recent, "core_seconds": balance.core_seconds}
    return encode(record | {"at": state.now.wall})
