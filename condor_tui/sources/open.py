"""Which pool to open. Each kind is imported only when it is asked for, to keep start-up short."""

import os
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scheduler_core.pools import BadRequest, Pool, ReadOnlyPool

if TYPE_CHECKING:
    from scheduler_core.transport.ssh.connection import Ask
    from scheduler_core.transport.ssh.runner import SshRunner

#: A source as the command line and a profile both spell it, by the names below.
Options = Mapping[str, Any]
SOURCE_TEXTS = ("ssh", "ssh_config", "pool", "schedd", "state", "snapshot", "sample")
SOURCE_FLAGS = ("condor", "demo", "system_ssh")


@dataclass(frozen=True)
class DumpSource:
    folder: Path

    def open(self, progress: Callable[[float], None] | None = None) -> Pool:
        from scheduler_core.pools.dump.pool import DumpPool

        return DumpPool(self.folder, progress=progress)


@dataclass(frozen=True)
class CondorSource:
    pool: str | None = None
    schedd: str | None = None

    def open(self) -> Pool:
        from scheduler_core.pools.condor import CondorPool

        return CondorPool(pool=self.pool, schedd=self.schedd)


@dataclass(frozen=True)
class EmbeddedSource:
    state: Path

    def open(self) -> Pool:
        from scheduler_core.pools.embedded.pool import EmbeddedPool

        return EmbeddedPool(self.state)


@dataclass(frozen=True)
class SampleSource:
    name: str

    def open(self) -> Pool:
        from condor_tui.sources.local_daemon import open_sample

        return open_sample(self.name)


@dataclass(frozen=True)
class SshSource:
    """The HTCondor on another machine or, with `state`, the embedded scheduler there."""

    ssh: str
    ssh_config: Path | None = None
    system_ssh: bool = False
    pool: str | None = None
    schedd: str | None = None
    state: str | None = None

    def log_in(self, ask: "Ask | None") -> "SshRunner":
        from scheduler_core.pools.over_ssh import log_in

        return log_in(self.ssh, self.ssh_config, use_system_ssh=self.system_ssh, ask=ask)

    def open(self, runner: "SshRunner | None" = None) -> Pool:
        from scheduler_core.pools.condor import CondorPool
        from scheduler_core.pools.over_ssh import RemoteEmbeddedPool

        runner = runner or self.log_in(None)
        if self.state is not None:
            return RemoteEmbeddedPool(runner, self.state)
        return CondorPool(pool=self.pool, schedd=self.schedd, runner=runner, host=runner.host)


Source = DumpSource | CondorSource | EmbeddedSource | SampleSource | SshSource


def source_from(options: Options, folder: Path = Path()) -> Source | None:
    """Paths on this machine are relative to `folder`. Raises BadRequest."""
    given = {
        key: str(options[key])
        for key in (*SOURCE_TEXTS, *SOURCE_FLAGS)
        if options.get(key) not in (None, False)
    }
    _check_together(given)

    def path(key: str) -> Path:
        return folder / os.path.expanduser(given[key])

    if "ssh" in given:
        config = path("ssh_config") if "ssh_config" in given else None
        there = map(given.get, ("pool", "schedd", "state"))
        return SshSource(given["ssh"], config, "system_ssh" in given, *there)
    if "snapshot" in given:
        return DumpSource(path("snapshot"))
    if "state" in given:
        return EmbeddedSource(path("state"))
    if given.keys() & {"demo", "sample"}:
        return SampleSource(given.get("sample", "demo"))
    return CondorSource(given.get("pool"), given.get("schedd")) if given else None


def _check_together(given: Options) -> None:
    kinds = {"condor" if key in ("pool", "schedd") else key for key in given}
    if "ssh" not in kinds and kinds & {"ssh_config", "system_ssh"}:
        raise BadRequest("--ssh-config and --system-ssh go with --ssh")
    kinds -= {"ssh_config", "system_ssh"}
    if len(kinds - {"ssh"} if kinds & {"condor", "state"} else kinds) > 1:
        raise BadRequest(f"name one pool only, not --{' and --'.join(sorted(kinds))}")


def options_of(source: Source) -> Options:
    """What `source_from` reads as this source, in any folder."""
    options: dict[str, object] = dict(vars(source))
    match source:
        case DumpSource():
            options = {"snapshot": source.folder}
        case SampleSource():
            options = {"sample": source.name}
        case CondorSource():
            options = {"condor": True, **options}
    return {
        key: str(value.absolute()) if isinstance(value, Path) else value
        for key, value in options.items()
        if value
    }


def command_line(options: Options) -> str:
    words: list[str] = []
    for key, value in options.items():
        if value:
            words += [f"--{key.replace('_', '-')}", *([] if value is True else [value])]
    return shlex.join(words)


def default_source() -> Source | None:
    """Decided by what is set up, never by what answers: an outage must not change the pool."""
    from condor_tui.sources.local_daemon import default_state_dir, has_pool
    from scheduler_core.pools.condor import is_configured

    if is_configured():
        return CondorSource()
    return EmbeddedSource(default_state_dir()) if has_pool(default_state_dir()) else None


def open_pool(
    source: Source,
    *,
    read_only: bool,
    ask: "Ask | None" = None,
    syslog: bool = False,
    progress: Callable[[float], None] | None = None,
) -> Pool:
    """`ask` puts a login's questions to the user. `progress` hears how much of a dump is read."""
    runner = None
    if isinstance(source, SshSource):
        runner = source.log_in(ask)
        pool = source.open(runner)
    elif isinstance(source, DumpSource):
        pool = source.open(progress)
    else:
        pool = source.open()
    if pool.info.is_live:
        pool = _audited(pool, source, runner, syslog=syslog)
    return ReadOnlyPool(pool) if read_only else pool


def _audited(pool: Pool, source: Source, runner: "SshRunner | None", *, syslog: bool) -> Pool:
    from condor_tui.sources.audit_log import TRAIL_NAME, personal_trail
    from scheduler_core.audit.log_file import AuditTrail
    from scheduler_core.audit.pool import AuditedPool

    trail, runs_tools = personal_trail(), isinstance(source, CondorSource | SshSource)
    if isinstance(source, SampleSource):
        from scheduler_core.pools.embedded.pool import EmbeddedPool

        # Nothing of a throw-away pool outlives it.
        assert isinstance(pool, EmbeddedPool)
        trail = AuditTrail(pool.state_dir / TRAIL_NAME)
    if not syslog:
        return AuditedPool(pool, trail, runs_tools=runs_tools)
    from scheduler_core.transport.runner import LocalRunner

    return AuditedPool(pool, trail, runner or LocalRunner(), runs_tools=runs_tools)
