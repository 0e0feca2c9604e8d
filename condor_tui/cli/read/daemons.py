"""The `daemons` command."""

from condor_tui.cli.invocation import Invocation
from condor_tui.cli.output.streams import ExitStatus, print_json, print_note, print_table, report
from condor_tui.columns.column import field_rows
from condor_tui.columns.daemons import DAEMON_COLUMNS
from scheduler_core.diagnosis.daemon_list import NOT_IN_DUMP
from scheduler_core.operations.daemons import read_daemons

_KEYS = (
    "kind", "name", "version", "healthy", "headline", "rule", "started", "uptime", "load",
    "memory_bytes", "heaviest_user",
)  # fmt: skip


def daemons(run: Invocation) -> ExitStatus:
    snapshot, listed = read_daemons(run.pool)
    if run.args.json:
        print_json(field_rows(DAEMON_COLUMNS, _KEYS, listed, snapshot.now))
    elif listed:
        print_table(DAEMON_COLUMNS, listed, snapshot.now)
    if snapshot.daemons is None and not run.pool.info.is_live:
        print_note(NOT_IN_DUMP)
    is_unread = snapshot.daemons is None and run.pool.info.is_live
    return report(snapshot) or (ExitStatus.UNREACHABLE if is_unread else ExitStatus.DONE)
