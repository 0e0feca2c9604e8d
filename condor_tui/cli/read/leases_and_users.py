"""The `leases`, `users` and `limits` commands."""

from dataclasses import asdict

from condor_tui.cli.invocation import Invocation
from condor_tui.cli.output.streams import (
    ExitStatus,
    print_json,
    print_table,
    print_warnings,
    report,
)
from condor_tui.columns.column import field_rows
from condor_tui.columns.leases import LEASE_COLUMNS
from condor_tui.columns.limits import LIMIT_COLUMNS
from condor_tui.columns.users import ACCOUNT_COLUMNS, indented_by_group
from scheduler_core.classad import holds
from scheduler_core.diagnosis.analysis.liveness import Liveness
from scheduler_core.diagnosis.analysis.slot_needs import LIVENESS
from scheduler_core.model.accounting import accounts_of
from scheduler_core.model.needs import Needs
from scheduler_core.pools.read_limits import read_limits
from scheduler_core.pools.widening import widening

#: The fields that --json gives, in its order.
_LEASE_KEYS = ("job", "slot", "state", "duration", "last_heard", "remaining")
_ACCOUNT_KEYS = (
    "name", "is_group", "priority", "factor", "cores", "quota", "running", "idle", "held", "usage",
    "core_hours", "group", "demand", "floor", "disabled", "disable_reason", "cap", "factor_until",
    "ceiling_until", "floor_until",
)  # fmt: skip


def leases(run: Invocation) -> ExitStatus:
    constraint = run.constraint
    # The startds are asked for their UPDATE_INTERVAL.
    snapshot = run.pool.snapshot_for(LIVENESS.reading(["MyAddress"]).only("settings"))
    found = widening(run.pool, snapshot, lambda wider: Liveness(wider).leases())
    if constraint is not None:
        chosen = run.pool.jobs(constraint=constraint, whole=False).job_by_id
        found = [lease for lease in found if lease.job.id in chosen]
    if run.args.json:
        print_json(field_rows(LEASE_COLUMNS, _LEASE_KEYS, found, snapshot.now))
    else:
        print_table(LEASE_COLUMNS, found, snapshot.now)
    return report(snapshot)


def users(run: Invocation) -> ExitStatus:
    constraint = run.constraint
    snapshot = run.pool.snapshot_for(Needs().only("users"))
    known = run.pool.user_records()
    accounts = [
        account
        for account in accounts_of(snapshot, known.records)
        if constraint is None or holds(constraint, account.ad, None, snapshot.context)
    ]
    if run.args.json:
        print_json(field_rows(ACCOUNT_COLUMNS, _ACCOUNT_KEYS, accounts, snapshot.now))
    else:
        print_table(*indented_by_group(accounts), snapshot.now)
    reported = {feed.name for feed in snapshot.failures}
    print_warnings(
        f"who is disabled or capped on {feed.name} is not known: {feed.problem}"
        for feed in known.failures
        if feed.name not in reported
    )
    return report(snapshot)


def limits(run: Invocation) -> ExitStatus:
    found, sources = read_limits(run.pool)
    if run.args.json:
        print_json(list(map(asdict, found)))
    else:
        print_table(LIMIT_COLUMNS, found, 0)
    return report(sources)
