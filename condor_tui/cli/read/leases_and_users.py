"""The commands that show how runs and users stand: leases and users."""

from condor_tui.cli.invocation import Invocation
from condor_tui.cli.output.streams import ExitStatus, print_json, print_table, report
from condor_tui.columns import jobs_and_slots
from scheduler_core.classad import holds
from scheduler_core.diagnosis.analysis.liveness import Liveness
from scheduler_core.model.accounting import accounts_of


def leases(run: Invocation) -> ExitStatus:
    constraint = run.constraint
    snapshot = run.pool.snapshot()
    found = Liveness(snapshot).leases()
    if constraint is not None:
        chosen = run.pool.jobs(constraint=constraint, whole=False).job_by_id
        found = [lease for lease in found if lease.job.id in chosen]
    if run.args.json:
        print_json([
            {"job": str(lease.job.id), "slot": lease.slot, "state": lease.state.value}
            | {"duration": lease.duration, "last_heard": lease.last_heard}
            | {"remaining": lease.remaining(snapshot.now)}
            for lease in found
        ])  # fmt: skip
    else:
        print_table(jobs_and_slots.LEASE_COLUMNS, found, snapshot.now)
    return report(snapshot)


def users(run: Invocation) -> ExitStatus:
    constraint = run.constraint
    snapshot = run.pool.snapshot()
    accounts = [
        account
        for account in accounts_of(snapshot)
        if constraint is None or holds(constraint, account.ad, None, snapshot.context)
    ]
    if run.args.json:
        print_json([
            {"name": each.name, "is_group": each.is_group, "priority": each.priority}
            | {"factor": each.factor, "cores": each.cores, "quota": each.quota}
            | {"running": each.running, "idle": each.idle, "held": each.held}
            | {"usage": each.usage, "core_hours": each.core_hours}
            for each in accounts
        ])  # fmt: skip
    else:
        print_table(jobs_and_slots.ACCOUNT_COLUMNS, accounts, snapshot.now)
    return report(snapshot)
