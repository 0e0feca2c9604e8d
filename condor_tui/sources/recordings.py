"""Where a source's recording is, unless a folder is named."""

import os
import re
import socket
import zlib
from pathlib import Path
from typing import assert_never

from condor_tui.common.paths import state_folder
from condor_tui.settings import source_spec as spec
from condor_tui.sources.audit_log import personal_trail
from condor_tui.sources.local_daemon import RECORDING_NAME, SamplePool
from scheduler_core.audit.log_file import AuditTrail
from scheduler_core.audit.pool import auditor_of
from scheduler_core.pools import EmbeddedPool, Pool
from scheduler_core.pools.wrapper import layers


def recording_folder(
    source: spec.Source, pool: Pool | None = None, *, wait: bool = True
) -> Path | None:
    """None for a dump. Only a sample must be open, so that a pool that is down can be rewound.

    Without `wait` it never blocks, and `wait_for_past` must come before any use of the folder.
    """
    match source:
        case spec.DumpSource():
            return None
        case spec.RecordingSource():
            return source.folder
        case spec.SampleSource():
            if pool and wait:
                wait_for_past(pool)
            sample = pool and layers(pool)[-1]
            return sample.state_dir / RECORDING_NAME if isinstance(sample, EmbeddedPool) else None
        case spec.EmbeddedSource():
            if os.path.isdir(source.state) and source.state.stat().st_uid == os.geteuid():
                return source.state / RECORDING_NAME
            return _personal(socket.gethostname(), str(source.state.resolve()))
        case spec.CondorSource():
            config = os.environ.get("CONDOR_CONFIG")
            return _personal(socket.gethostname(), source.pool, source.schedd, config=config)
        case spec.SshSource():
            place = source.ssh.rpartition("@")[2], source.pool, source.schedd, source.state
            return _personal(*place, config=source.ssh_config and source.ssh_config.resolve())
    assert_never(source)


def wait_for_past(pool: Pool) -> None:
    """A sample's past is recorded only when it is first needed. Raises PoolError."""
    if isinstance(sample := layers(pool)[-1], SamplePool):
        sample.wait_for_night()


def _personal(*place: str | None, config: object = None) -> Path:
    """Under another configuration file, the same names may mean another pool."""
    name = re.sub(r"[^\w.]+", "-", " ".join(filter(None, place)), flags=re.ASCII)
    digest = zlib.crc32(ascii((place, str(config))).encode())
    return state_folder() / "recordings" / f"{name.strip('-.')[:80]}-{digest:08x}"


def trail_of(source: spec.Source, pool: Pool | None = None) -> AuditTrail:
    """The trail that has our actions on the source's pool."""
    auditor = auditor_of(pool) if pool and isinstance(source, spec.SampleSource) else None
    return auditor.trail if auditor else personal_trail()
