"""Which pool to open. Each kind is imported only when it is asked for, to keep start-up short."""

from dataclasses import dataclass
from pathlib import Path

from scheduler_core.pools import DumpPool, Pool, ReadOnlyPool


@dataclass(frozen=True)
class DumpSource:
    folder: Path

    def open(self) -> Pool:
        return DumpPool(self.folder)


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
        from scheduler_core.pools.embedded import EmbeddedPool

        return EmbeddedPool(self.state)


@dataclass(frozen=True)
class SampleSource:
    name: str

    def open(self) -> Pool:
        from condor_tui.embedded import open_sample

        return open_sample(self.name)


Source = DumpSource | CondorSource | EmbeddedSource | SampleSource


def default_source() -> Source | None:
    """Decided by what is set up, never by what answers: an outage must not change the pool."""
    from scheduler_core.pools.condor import is_configured

    from condor_tui.embedded import default_state_dir, has_pool

    if is_configured():
        return CondorSource()
    return EmbeddedSource(default_state_dir()) if has_pool(default_state_dir()) else None


def open_pool(source: Source, *, read_only: bool) -> Pool:
    pool = source.open()
    return ReadOnlyPool(pool) if read_only else pool
