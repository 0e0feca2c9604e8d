"""Opening a pool. Each kind is imported only when it is asked for, to keep start-up short."""

from collections.abc import Callable
from typing import TYPE_CHECKING, assert_never

from condor_tui.common.paths import default_state_dir
from condor_tui.settings import source_spec as spec
from condor_tui.settings.source_spec import Source, SshSource
from scheduler_core.pools import Pool, ReadOnlyPool

if TYPE_CHECKING:
    from scheduler_core.transport.ssh.connection import Ask
    from scheduler_core.transport.ssh.runner import SshRunner


def default_source() -> Source | None:
    """The pool that is set up here, whether or not it answers: an outage must not change it."""
    from condor_tui.sources.local_daemon import has_pool
    from scheduler_core.condor_cli.tools import is_configured

    if is_configured():
        return spec.CondorSource()
    return spec.EmbeddedSource(default_state_dir()) if has_pool(default_state_dir()) else None


def open_pool(
    source: Source,
    *,
    read_only: bool,
    ask: "Ask | None" = None,
    syslog: bool = False,
    progress: Callable[[float], None] | None = None,
    lazily: bool = False,
) -> Pool:
    """Open `source` with its audit trail and, if asked, read-only.

    `ask` puts a login's questions to the user. `progress` is told how much of a dump is read,
    and `lazily` is as for DumpPool.
    """
    runner = _log_in(source, ask) if isinstance(source, SshSource) else None
    pool = open_unwrapped(source, runner, progress, lazily=lazily)
    if pool.info.is_live:
        pool = _audited(pool, source, runner, syslog=syslog)
    return ReadOnlyPool(pool) if read_only else pool


def open_unwrapped(
    source: Source,
    runner: "SshRunner | None" = None,
    progress: Callable[[float], None] | None = None,
    *,
    lazily: bool = False,
) -> Pool:
    match source:
        case spec.DumpSource():
            from scheduler_core.pools.dump.pool import DumpPool

            return DumpPool(source.folder, progress=progress, lazily=lazily)
        case spec.RecordingSource():
            from scheduler_core.recording.pool import RecordedPool
            from scheduler_core.recording.reader import Recording

            return RecordedPool(Recording(source.folder))
        case spec.CondorSource():
            from scheduler_core.pools.condor.pool import CondorPool

            return CondorPool(pool=source.pool, schedd=source.schedd)
        case spec.EmbeddedSource():
            from scheduler_core.pools.embedded.pool import EmbeddedPool

            return EmbeddedPool(source.state)
        case spec.SampleSource():
            from condor_tui.sources.local_daemon import open_sample

            return open_sample(source.name)
        case SshSource():
            from scheduler_core.pools.condor.pool import CondorPool
            from scheduler_core.pools.over_ssh import RemoteEmbeddedPool

            runner = runner or _log_in(source, None)
            if source.state is not None:
                return RemoteEmbeddedPool(runner, source.state)
            return CondorPool(
                pool=source.pool, schedd=source.schedd, runner=runner, host=runner.host
            )
    assert_never(source)


def _log_in(source: SshSource, ask: "Ask | None") -> "SshRunner":
    import logging

    from scheduler_core.pools.over_ssh import log_in

    # With no handler, logging would print paramiko's tracebacks over the screen.
    logging.getLogger("paramiko").addHandler(logging.NullHandler())
    return log_in(source.ssh, source.ssh_config, use_system_ssh=source.system_ssh, ask=ask)


def _audited(pool: Pool, source: Source, runner: "SshRunner | None", *, syslog: bool) -> Pool:
    from condor_tui.sources.audit_log import TRAIL_NAME, personal_trail
    from scheduler_core.audit.log_file import AuditTrail
    from scheduler_core.audit.pool import AuditedPool
    from scheduler_core.transport.runner import LocalRunner

    trail = personal_trail()
    if isinstance(source, spec.SampleSource):
        from scheduler_core.pools.embedded.pool import EmbeddedPool

        # Nothing of a throw-away pool outlives it.
        assert isinstance(pool, EmbeddedPool)
        trail = AuditTrail(pool.state_dir / TRAIL_NAME)
    syslog_runner = (runner or LocalRunner()) if syslog else None
    return AuditedPool(pool, trail, syslog_runner)
