"""watchdog.toml: how often to look, whom to tell, and which rules may act."""

import os
from collections.abc import Callable, Mapping
from dataclasses import MISSING, dataclass, fields
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from scheduler_core.classad import Expr
from scheduler_core.files.recording_options import RecordTable, read_record_table
from scheduler_core.files.toml import fields as values
from scheduler_core.files.toml.fields import Reader, TomlFileError, read_table, within
from scheduler_core.files.toml.file import parse_toml, read_toml_text
from scheduler_core.policy.hold_codes import DELIBERATE_HOLDS, HoldCode
from scheduler_core.pools.pool import BadRequest

Table = TypeVar("Table")

FORMAT_VERSION = 1
_LARGEST_CODE = 2**31 - 1


@dataclass(frozen=True, kw_only=True)
class MoveRule:
    #: The jobs that are safe to run again while the old process may live on.
    constraint: Expr


@dataclass(frozen=True, kw_only=True)
class HungRule:
    subcode: int
    constraint: Expr | None = None
    #: The seconds for which a job must look hung in every round.
    after: float = 600


@dataclass(frozen=True, kw_only=True)
class ReleaseRule:
    code: int
    subcode: int | None = None
    constraint: Expr | None = None
    #: Seconds on hold before the first release. It doubles with each try.
    backoff: float = 300
    tries: int = 3


@dataclass(frozen=True, kw_only=True)
class WatchdogConfig:
    interval: float = 60
    hook: tuple[str, ...] = ()
    prometheus: Path | None = None
    state: Path | None = None
    max_actions_per_hour: int = 20
    max_silent_nodes: int = 3
    move_off_silent: MoveRule | None = None
    hold_hung: HungRule | None = None
    release: tuple[ReleaseRule, ...] = ()
    record: RecordTable | None = None

    @property
    def rules(self) -> list[str]:
        """The names of the rules that are turned on."""
        names = ("move_off_silent", "hold_hung", "release")
        return [name for name in names if getattr(self, name)]


def load_config(path: Path) -> WatchdogConfig:
    """Load watchdog.toml, whose paths are relative to it. Raises BadRequest with file and line."""
    build = partial(_config, folder=path.absolute().parent)
    try:
        return parse_toml(read_toml_text(path), path, build, _version)
    except TomlFileError as error:
        raise BadRequest(str(error)) from None


def _config(document: Mapping[str, Any], folder: Path) -> WatchdogConfig:
    def path(value: object) -> Path:
        return folder / os.path.expanduser(values.text(value))

    def hook(value: object) -> tuple[str, ...]:
        program, *words = values.command(value)
        return (str(path(program)) if "/" in program else program, *words)

    readers: dict[str, Reader] = {
        "version": values.count,
        "interval": within(values.seconds, 1, 86400),
        "hook": hook,
        "prometheus": path,
        "state": path,
        "max_actions_per_hour": values.count,
        "max_silent_nodes": within(values.count, 1),
        "move_off_silent": lambda table: _rule(MoveRule, table, "move_off_silent"),
        "hold_hung": lambda table: _rule(HungRule, table, "hold_hung"),
        "release": _releases,
        "record": partial(read_record_table, folder=path),
    }
    given = read_table(document, "", readers)
    given.pop("version", None)
    config = WatchdogConfig(**given)
    own_hold = config.hold_hung and (HoldCode.USER_REQUEST, config.hold_hung.subcode)
    for number, rule in enumerate(config.release, start=1):
        if rule.code in DELIBERATE_HOLDS and (rule.code, rule.subcode) != own_hold:
            raise TomlFileError(
                f"a person made a hold with code {rule.code}, so it is never released; for the "
                "watchdog's own, give code 1 with hold_hung's subcode",
                f"release[{number}].code",
            )
    return config


def _version(value: object) -> None:
    if values.count(value) != FORMAT_VERSION:
        raise ValueError(f"this release reads version {FORMAT_VERSION}, not {value}")


def _releases(value: object) -> tuple[ReleaseRule, ...]:
    tables = value if isinstance(value, list) else [value]
    numbered = enumerate(tables, start=1)
    return tuple(_rule(ReleaseRule, table, f"release[{number}]") for number, table in numbered)


_RULE_READERS: dict[str, Reader] = {
    "constraint": values.expression,
    "code": within(values.count, 1, _LARGEST_CODE),
    "subcode": within(values.count, 0, _LARGEST_CODE),
    "after": values.seconds,
    "backoff": within(values.seconds, 1),
    "tries": within(values.count, 1, 100),
}
_PURPOSES = {
    "constraint": "name the jobs that are safe to run again, as the old process may live on",
    "subcode": "give the HoldReasonSubCode that is to mark these holds",
    "code": "give the HoldReasonCode of the holds to release",
}


def _rule(kind: Callable[..., Table], table: object, where: str) -> Table:
    keys = fields(kind)  # type: ignore[arg-type]
    given = read_table(table, where, {key.name: _RULE_READERS[key.name] for key in keys})
    for key in keys:
        if key.default is MISSING and key.name not in given:
            raise TomlFileError(f"it is missing; {_PURPOSES[key.name]}", f"{where}.{key.name}")
    return kind(**given)
