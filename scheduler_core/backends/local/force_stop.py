"""Ending a run without the help of its worker or its supervisor. These calls block."""

import os
import pwd
import subprocess
from collections.abc import Callable, Mapping
from contextlib import suppress

from scheduler_core.backends.local.cgroups import Cgroup
from scheduler_core.backends.local.launch import MARKER
from scheduler_core.backends.local.processes import ProcessId, ProcessTable, kill_all
from scheduler_core.backends.local.run_record import RunRecord

_CONFIRM_SECONDS = 1


def revoke(runs: Mapping[str, RunRecord], seconds: float = _CONFIRM_SECONDS) -> dict[str, str]:
    """Kill these runs, and bar their start. Returns the reason for each unconfirmed kill.

    They share each pass over /proc, since a dead worker may have hundreds.
    """
    problems = {}
    for run, record in runs.items():
        try:
            record.revoke()
        except OSError as error:
            problems[run] = f"its run cannot be revoked: {error.strerror}"
    began = {run: record for run, record in runs.items() if record.supervisor}
    if began and not kill_all(_finder(began), seconds):
        left = [run for run, record in began.items() if _finder({run: record})()]
        problems |= dict.fromkeys(left, "its processes were killed, but some have not ended yet")
    return problems


def _finder(runs: Mapping[str, RunRecord]) -> Callable[[], list[ProcessId]]:
    roots = [root for record in runs.values() for root in (record.supervisor, record.job) if root]
    # If a supervisor was killed, its orphans are found by the variable that they inherited.
    orphaned = [run for run, record in runs.items() if not record.is_supervised]
    cgroups = [Cgroup(record.cgroup) for record in runs.values() if record.cgroup]

    def members() -> list[ProcessId]:
        table = ProcessTable()
        contained = table.with_pids({pid for cgroup in cgroups for pid in cgroup.pids()})
        trees = table.trees([*roots, *contained, *table.with_variable(MARKER, orphaned)])
        return [each.id for each in trees if not each.is_dead]

    return members


def remove_leftovers(record: RunRecord) -> None:
    """Remove the record, and what the supervisor did not live to remove."""
    if os.path.lexists(record.scratch):
        with suppress(OSError, KeyError):
            remove_as(record.scratch_owner, record.scratch)
    if record.cgroup:
        Cgroup(record.cgroup).remove()
    record.remove()


def remove_as(uid: int, folder: str) -> None:
    is_ours = uid == os.getuid()
    subprocess.run(
        ["/bin/sh", "-c", '[ -L "$0" ] || chmod -R u+rwx "$0"; rm -rf "$0"', folder],
        user=None if is_ours else uid,
        group=None if is_ours else pwd.getpwuid(uid).pw_gid,
        extra_groups=None if is_ours else [],
        env={"PATH": os.defpath},
        cwd="/",
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
