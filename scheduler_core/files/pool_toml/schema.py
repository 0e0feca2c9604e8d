"""The keys of pool.toml, and how its document becomes a PoolConfig."""

import os
import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from scheduler_core.classad import ClassAd, Storable, parse
from scheduler_core.classad.syntax.strings import is_plain_name
from scheduler_core.files import recording_options
from scheduler_core.files.ec2_endpoint import endpoint_of
from scheduler_core.files.pool_toml import model
from scheduler_core.files.pool_toml.hours import parse_windows
from scheduler_core.files.toml import fields as read
from scheduler_core.files.toml.fields import Reader, TomlFileError, read_table, within
from scheduler_core.support.urls import transfer_method

FORMAT_VERSION = 1
VERSION = read.version_up_to(FORMAT_VERSION, within(read.count, 1))
MAX_STATIC_SLOTS = 1024
MAX_GPUS = 1024

_MACHINE_NAME = re.compile(r"\w[\w.-]{0,62}")
_DAEMON_NAME = re.compile(r"[\w\[][\w.@:?=\[\]-]{0,99}", re.ASCII)
_BUILT_IN_RESOURCES = ("cpus", "memory", "disk", "gpus")
_PRIORITY = within(read.number, 0.001, 1_000_000)
_INTERVAL = within(read.seconds, 0.1)
_FIELD_OF_KEY = {
    "time_zone": "zone",
    "memory": "memory_mb",
    "disk": "disk_kb",
    "continue": "resume",
}


class _EntryKind(NamedTuple):
    """A table that the file may have many of, such as [[machine]], each with a name."""

    make: Callable[..., object]
    readers: Mapping[str, Reader]
    required: tuple[str, ...] = ()


def config_of(document: Mapping[str, Any], folder: Path | None) -> model.PoolConfig:
    """Build the policy, resolving paths and their links from `folder`. Raises TomlFileError."""
    readers: dict[str, Reader] = {"version": read.count}
    readers |= {kind: partial(read_table, where=kind, readers=_TABLES[kind]) for kind in _TABLES}
    readers["limits"] = partial(_named_values, "limits", read.number)
    # It has no `to`: an admin who may replace this file could make root write in any folder.
    readers["record"] = recording_options.read_record_table
    readers |= {kind: partial(_entries, kind, folder) for kind in ENTRY_KINDS}
    top = read_table(document, "", readers)
    config = model.PoolConfig(
        **_fields(top.get("pool", {})),
        system_policy={f"SYSTEM_{key.upper()}": e for key, e in top.get("policy", {}).items()},
        limits={name.lower(): limit for name, limit in top.get("limits", {}).items()},
        transfer=model.TransferConfig(**top.get("transfer", {})),
        ec2=model.EC2Config(**top.get("ec2", {})),
        record=top.get("record"),
        **{f"{kind}s": top.get(kind, {}) for kind in ENTRY_KINDS},
    )
    _check_whole(config)
    return config


def _check_whole(config: model.PoolConfig) -> None:
    for machine in config.machines.values():
        if machine.cpus is not None and machine.static_slots > machine.cpus:
            raise TomlFileError("it is more than cpus", f"machine.{machine.name}.static_slots")
    for probe in config.probes.values():
        for name in probe.machines:
            if name not in config.machines:
                raise TomlFileError(f"there is no machine {name!r}", f"probe.{probe.name}.machines")
    grouped = {(each.schedd, each.pool) for each in config.routes.values() if each.unix_group}
    for route in config.routes.values():
        if route.spool and (route.schedd, route.pool) in grouped:
            problem = "its schedd has a unix_group, which the fetched files would get"
            raise TomlFileError(problem, f"route.{route.name}.spool")
    claimed: dict[str, str] = {}
    for name, application in config.applications.items():
        for path in application.paths:
            if (owner := claimed.setdefault(path, name)) != name:
                raise TomlFileError(f"{path} belongs to {owner} too", f"application.{name}.paths")


def _entries(kind: str, folder: Path | None, tables: object) -> dict[str, object]:
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise TomlFileError(f'begin each one with [[{kind}]], and then name = "..."', kind)
    make, readers, required = ENTRY_KINDS[kind]
    if "paths" in readers:
        readers = {**readers, "paths": partial(_paths, folder=folder)}
    entries: dict[str, object] = {}
    for position, table in enumerate(tables, 1):
        where = f"{kind}.{name_of(table) or position}"
        values = read_table(table, where, readers)
        for key in ("name", *required):
            if key not in values:
                raise TomlFileError("it is missing", f"{where}.{key}", line_key=f"{where}.name")
        if values["name"].lower() in map(str.lower, entries):
            raise TomlFileError("it is given twice", f"{where}.name")
        _gather_hours(values, where)
        if "gpus" in values:
            values |= {"gpus": tuple(values["gpus"]), "gpu_properties": values["gpus"]}
        entries[values["name"]] = make(**_fields(values))
    return entries


def name_of(table: Mapping[str, Any]) -> object:
    return next((value for key, value in table.items() if key.lower() == "name"), None)


def _fields(values: Mapping[str, Any]) -> dict[str, Any]:
    return {_FIELD_OF_KEY.get(key, key): value for key, value in values.items()}


def _gather_hours(values: dict[str, Any], where: str) -> None:
    if "hours" not in values:
        for key in {"at_close", "time_zone"} & values.keys():
            raise TomlFileError("it means nothing without hours", f"{where}.{key}")
        return
    text = "; ".join(values["hours"])
    values["hours"] = model.Hours(
        text=text,
        windows=read.read_value(text, f"{where}.hours", parse_windows),
        zone=values.pop("time_zone", None),
        vacate_at_close=values.pop("at_close", "finish") == "vacate",
    )


def _named_values(where: str, reader: Reader, given: object) -> dict[str, Any]:
    table = read.any_table(given)
    if len({name.lower() for name in table}) < len(table):
        raise ValueError("two of its names differ only in letter case")
    return {
        name: read.read_value(value, f"{where}.{name}", reader) if where else reader(value)
        for name, value in table.items()
    }


def _attribute_table(reader: Reader, table: object) -> dict[str, Any]:
    values = _named_values("", reader, table)
    for name in values:
        if not is_plain_name(name):
            raise ValueError(f"{name!r} is not an attribute name")
    return values


def _attribute(value: object) -> Storable:
    if isinstance(value, list):
        return [_attribute(item) for item in value]
    if isinstance(value, dict) and list(value) == ["expr"]:
        return parse(read.text(value["expr"]))
    if isinstance(value, bool | int | float | str):
        return value
    raise ValueError(f'expected text, a number, a list or {{expr = "..."}}, not {value!r}')


def _resources(table: object) -> dict[str, int]:
    resources = _attribute_table(read.count, table)
    for name in resources:
        if name.lower() in _BUILT_IN_RESOURCES:
            raise ValueError(f"{name} has a key of its own")
    return resources


def _gpus(value: object) -> dict[str, ClassAd]:
    """Each device's properties. A device is its id, or a table of properties that may have one."""
    items = value if isinstance(value, list) else range(within(read.count, 0, MAX_GPUS)(value))
    devices = {}
    for position, item in enumerate(items):
        table = dict(item) if isinstance(item, dict) else {"id": item}
        given = table.pop(next((key for key in table if key.lower() == "id"), ""), position)
        device = given if isinstance(given, str) else str(read.count(given))
        devices[device] = ClassAd(_attribute_table(_attribute, table))
    if len(devices) < len(items):
        raise ValueError("a device is listed twice")
    return devices


def _plugins(table: object) -> dict[str, str]:
    plugins = _named_values("", read.text, table)
    for scheme, path in plugins.items():
        if transfer_method(f"{scheme}://") != scheme.lower():
            raise ValueError(f"{scheme!r} is not the scheme of a URL, such as osdf")
        if not os.path.isabs(path):
            raise ValueError(f"{path!r} is not an absolute path")
    return {scheme.lower(): path for scheme, path in plugins.items()}


def _machine_name(value: object) -> str:
    if not _MACHINE_NAME.fullmatch(name := read.text(value)):
        raise ValueError("use up to 63 letters, digits, dots, dashes and underscores")
    return name


def _daemon_name(value: object) -> str:
    if not _DAEMON_NAME.fullmatch(name := read.text(value)):
        raise ValueError(f"expected one name such as cm.example.org, not {name!r}")
    return name


def _paths(value: object, folder: Path | None = None) -> tuple[str, ...]:
    paths = read.texts(value)
    if folder is not None:
        return tuple(os.path.realpath(folder / path) for path in paths)
    for path in paths:
        if not os.path.isabs(path):
            raise ValueError(f"{path!r} is not an absolute path")
    return tuple(map(os.path.normpath, paths))


_HOURS: dict[str, Reader] = {
    "hours": read.texts,
    "time_zone": read.zone,
    "at_close": read.choice("finish", "vacate"),
}
_POOL: dict[str, Reader] = {
    "name": read.text,
    "time_zone": read.zone,
    "shared": read.flag,
    "admins": read.texts,
    "lease": within(read.seconds, model.SHORTEST_LEASE),
    "negotiation_interval": _INTERVAL,
    "policy_interval": _INTERVAL,
    "usage_interval": _INTERVAL,
    "scratch": read.text,
    "history_limit": read.count,
    "usage_half_life": within(read.seconds, 1),
    "reserve_after": read.seconds,
    "preemption": read.flag,
    "preempt_after": read.seconds,
}
_PERIODIC = ("hold", "hold_reason", "hold_subcode", "release", "remove", "remove_reason", "vacate")
_POLICY: dict[str, Reader] = {f"periodic_{key}": read.expression for key in _PERIODIC}
_MACHINE: dict[str, Reader] = {
    "name": _machine_name,
    "cpus": within(read.count, 1),
    "memory": within(read.megabytes, 1),
    "disk": within(read.kilobytes, 1),
    "gpus": _gpus,
    "resources": _resources,
    "static_slots": within(read.count, 0, MAX_STATIC_SLOTS),
    "attributes": lambda table: ClassAd(_attribute_table(_attribute, table)),
    **dict.fromkeys(
        ("start", "rank", "is_owner", "suspend", "continue", "preempt", "kill"), read.expression
    ),
    "vacate_time": read.seconds,
    **_HOURS,
}
_PROBE: dict[str, Reader] = {
    "name": read.text,
    "command": read.command,
    "period": _INTERVAL,
    "timeout": _INTERVAL,
    "machines": read.texts,
}
_GROUP: dict[str, Reader] = {
    "name": read.text,
    "priority": _PRIORITY,
    "users": read.texts,
    "unix_groups": read.texts,
    "quota": read.count,
    "surplus": read.flag,
    **_HOURS,
}
_ROUTE: dict[str, Reader] = {
    "name": read.text,
    "schedd": _daemon_name,
    "pool": _daemon_name,
    "when": read.expression,
    "max_in_flight": read.count,
    "unix_group": read.text,
    "spool": read.flag,
    **_HOURS,
}
_EC2: dict[str, Reader] = {
    "endpoints": lambda value: tuple(map(endpoint_of, read.texts(value))),
    "credential_users": read.texts,
    "poll_interval": _INTERVAL,
    "visible_within": within(read.seconds, 1),
}
_TRANSFER: dict[str, Reader] = {
    "plugins": _plugins,
    "stall_timeout": _INTERVAL,
    "time_limit": _INTERVAL,
}
_USER: dict[str, Reader] = {"name": read.text, "priority": _PRIORITY}
_APPLICATION: dict[str, Reader] = {**_USER, **_HOURS, "paths": _paths}
_TABLES = {
    "pool": _POOL,
    "policy": _POLICY,
    "transfer": _TRANSFER,
    "ec2": _EC2,
    "record": recording_options.READERS,
}
#: The entries of a kind are kept in the field of PoolConfig that is named by its plural.
ENTRY_KINDS = {
    "machine": _EntryKind(model.MachineConfig, _MACHINE),
    "probe": _EntryKind(model.ProbeConfig, _PROBE, ("command",)),
    "group": _EntryKind(model.GroupConfig, _GROUP),
    "user": _EntryKind(model.UserConfig, _USER),
    "route": _EntryKind(model.RouteConfig, _ROUTE, ("schedd", "pool")),
    "application": _EntryKind(model.ApplicationConfig, _APPLICATION, ("paths",)),
}
#: What each kind of table can hold.
KEYS = _TABLES | {kind: each.readers for kind, each in ENTRY_KINDS.items()}
