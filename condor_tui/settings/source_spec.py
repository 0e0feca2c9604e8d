"""Which pool the user means, as plain data. `sources/open.py` opens it."""

import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scheduler_core.pools import BadRequest

#: A source as the command line and a profile both spell it, keyed by the names below.
Options = Mapping[str, Any]
SOURCE_TEXTS = ("ssh", "ssh_config", "pool", "schedd", "state", "snapshot", "sample", "recording")
SOURCE_FLAGS = ("condor", "demo", "system_ssh")


@dataclass(frozen=True)
class DumpSource:
    folder: Path


@dataclass(frozen=True)
class RecordingSource:
    folder: Path


@dataclass(frozen=True)
class CondorSource:
    pool: str | None = None
    schedd: str | None = None


@dataclass(frozen=True)
class EmbeddedSource:
    state: Path


@dataclass(frozen=True)
class SampleSource:
    name: str


@dataclass(frozen=True)
class SshSource:
    """The HTCondor on another machine or, with `state`, the embedded scheduler there."""

    ssh: str
    ssh_config: Path | None = None
    system_ssh: bool = False
    pool: str | None = None
    schedd: str | None = None
    state: str | None = None


Source = DumpSource | RecordingSource | CondorSource | EmbeddedSource | SampleSource | SshSource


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
        remote = map(given.get, ("pool", "schedd", "state"))
        return SshSource(given["ssh"], config, "system_ssh" in given, *remote)
    if "snapshot" in given:
        return DumpSource(path("snapshot"))
    if "recording" in given:
        return RecordingSource(path("recording"))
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
    """The inverse of `source_from`, with absolute paths."""
    options: dict[str, object] = dict(vars(source))
    match source:
        case DumpSource():
            options = {"snapshot": source.folder}
        case RecordingSource():
            options = {"recording": source.folder}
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
