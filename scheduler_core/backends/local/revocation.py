"""Ending a run without the help of its worker or its supervisor. These calls block."""

import os
import subprocess
from contextlib import suppress

from scheduler_core.backends.local.launch import MARKER
from scheduler_core.backends.local.processes import ProcessId, ProcessTable, kill_all
from scheduler_core.backends.local.records import RunRecord

_CONFIRM_SECONDS = 1


def revoke(run_id: str, record: RunRecord) -> bool:
    """True once nothing of the run is alive, and it can never start. Raises OSError."""
    record.revoke()
    if record.supervisor is None:
        return True

    def members() -> list[ProcessId]:
        table = ProcessTable()
        # If the supervisor was killed, its orphans are found by the variable that they inherited.
        roots = [record.supervisor, record.job, *table.with_variable(MARKER, run_id)]
        return [each.id for each in table.trees(filter(None, roots)) if not each.is_dead]

    return kill_all(members, _CONFIRM_SECONDS)


def clear_away(record: RunRecord) -> None:
    """Remove the record, and the scratch folder if the supervisor did not live to do so."""
    with suppress(OSError):
        owner = os.lstat(record.scratch)
        is_ours = owner.st_uid == os.getuid()
        subprocess.run(
            ["/bin/sh", "-c", 'chmod -R u+rwx "$0"; rm -rf "$0"', record.scratch],
            user=None if is_ours else owner.st_uid,
            group=None if is_ours else owner.st_gid,
            extra_groups=None if is_ours else [],
            env={"PATH": os.defpath},
            cwd="/",
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    record.remove()
