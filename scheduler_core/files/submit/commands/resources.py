"""What a job asks of a slot: its requests, and the Requirements that condor_submit builds."""

import re

from scheduler_core.classad import UNDEFINED, ClassAd, Expr, to_expr, to_text
from scheduler_core.classad.syntax.strings import NAME_PATTERN, STRING_PATTERN
from scheduler_core.files.macros.functions import constant_number
from scheduler_core.files.platform import platform_attributes
from scheduler_core.files.submit.commands import transfer
from scheduler_core.files.submit.commands.executable import grid_type, universe_of
from scheduler_core.files.submit.description import Attributes, Description, MaybeStorable
from scheduler_core.model.job import Universe
from scheduler_core.model.units import KB, MB
from scheduler_core.support.caching import bounded_cache

_STANDARD = {"cpus": "Cpus", "memory": "Memory", "disk": "Disk", "gpus": "GPUs"}
_UNITS = {"Memory": MB, "Disk": KB}
#: The RequestMemory of a job whose file gives none.
UNSTATED_MEMORY = Expr(
    "ifthenelse(MemoryUsage =!= undefined,MemoryUsage,(ImageSize + 1023) / 1024)"
)
_DEFAULTS = {"Cpus": Expr("1"), "Disk": Expr("DiskUsage"), "Memory": UNSTATED_MEMORY}
# Misspellings that HTCondor does not take for custom resources either.
_NOT_RESOURCES = frozenset({"cpu", "gpu", "gpu_memory", "gpus_memory"})
_SYNONYMS = {"mem": "memory", "ram": "memory", "cores": "cpus"}
_REQUEST = re.compile(r"(?:request_|my\.request)([a-z]\w+)", re.IGNORECASE)
_SLOT_NAME = re.compile(rf"{STRING_PATTERN}|(?<![\w.])(?:target\.)?({NAME_PATTERN})")
_SYSTEM_NAMES = frozenset(
    {"opsys", "opsysandver", "opsyslongname", "opsysshortname", "opsysname", "opsyslegacy"}
)
_SAME_FILES = "(TARGET.FileSystemDomain == MY.FileSystemDomain)"


def resource_names(job: Description) -> list[str]:
    """The standard resources, and the custom ones that the file requests."""
    names = dict(_STANDARD)
    spelled = (setting.name for setting in job.macros.settings.values())
    for name in (*spelled, *job.macros.variables):
        match = _REQUEST.fullmatch(name)
        if match and match[1].lower() not in _NOT_RESOURCES:
            names.setdefault(match[1].lower(), match[1])
    return [names[key] for key in sorted(names)]


def request(resource: str, job: Description) -> Attributes:
    keys = [f"request_{resource.lower()}"]
    if resource.lower() in _STANDARD:
        keys.append(f"request{resource.lower()}")
    text = job.text(*keys)
    if text and resource.lower() not in _STANDARD and (likely := _standard_like(resource.lower())):
        job.warn(tuple(keys), f"it asks for a custom resource; did you mean request_{likely}?")
    if text.lower() == "undefined":
        return {}
    amount = None
    if text:
        amount = job.size(_UNITS[resource], *keys) if resource in _UNITS else job.expr(*keys)
    if text.startswith("-") and (constant_number(text) or 0) < 0:
        raise job.error(tuple(keys), "it cannot be below 0")
    amount = _DEFAULTS.get(resource) if amount is None else amount
    return {} if amount is None else {f"Request{resource}": amount}


@bounded_cache(256)
def _standard_like(name: str) -> str | None:
    if name in _SYNONYMS:
        return _SYNONYMS[name]
    import difflib

    return next(iter(difflib.get_close_matches(name, _STANDARD, n=1, cutoff=0.75)), None)


def requirements(resources: list[str], job: Description) -> Attributes:
    own = job.expr("requirements")
    if own and job.text("my.requirements"):
        job.warn(("requirements",), "+Requirements takes its place")
    if universe_of(job) is Universe.GRID and grid_type(job) != "condor":
        return {"Requirements": Expr(f"({own})") if own else True}
    mentioned = set(_SLOT_NAME.findall(own.text.lower())) if own else set()
    if "requirements" in mentioned:
        problem = "it refers to itself; write $(requirements) to add to it"
        raise job.error(("requirements",), problem)
    clauses = [f"({own})"] if own else []
    clauses += _platform_clauses(mentioned)
    clauses += _resource_clauses(job, resources, mentioned)
    if universe_of(job) not in (Universe.SCHEDULER, Universe.LOCAL):
        clauses += _transfer_clauses(transfer.mode_of(job), mentioned)
    return {"Requirements": Expr(" && ".join(clauses))}


def _platform_clauses(mentioned: set[str]) -> list[str]:
    platform = platform_attributes()
    names = ["Arch"] * ("arch" not in mentioned) + ["OpSys"] * mentioned.isdisjoint(_SYSTEM_NAMES)
    return [f"(TARGET.{name} == {to_text(platform[name])})" for name in names]


def _resource_clauses(job: Description, resources: list[str], mentioned: set[str]) -> list[str]:
    amounts = {name: _amount(job, name) for name in resources}
    disk, memory, cpus = (amounts.pop(name) for name in ("Disk", "Memory", "Cpus"))
    clauses = []
    if disk is None and "disk" not in mentioned:
        clauses.append("(TARGET.Disk >= DiskUsage)")
    if _may_exceed(disk, -1 if "disk" in mentioned else 0):
        clauses.append("(TARGET.Disk >= RequestDisk)")
    if _may_exceed(memory, 1):
        clauses.append("(TARGET.Memory >= RequestMemory)")
    if _may_exceed(cpus, 1) and "cpus" not in mentioned:
        clauses.append("(TARGET.Cpus >= RequestCpus)")
    for name, amount in amounts.items():
        if amount is None or name.lower() in mentioned:
            continue
        value = ClassAd({"Amount": amount}).value("Amount")
        if isinstance(value, str) and value:
            clauses.append(f"regexp(Request{name},TARGET.{name})")
        elif value is UNDEFINED or (
            isinstance(value, int | float) and value is not True and value > 0
        ):
            clauses.append(f"(TARGET.{name} >= Request{name})")
    return clauses


def _amount(job: Description, resource: str) -> MaybeStorable:
    forced = job.expr(f"my.request{resource.lower()}")
    return forced or request(resource, job).get(f"Request{resource}")


def _may_exceed(amount: MaybeStorable, least: int) -> bool:
    if amount is None:
        return False
    literal = to_expr(amount).literal
    return not isinstance(literal, int | float) or literal > least


def _transfer_clauses(mode: str, mentioned: set[str]) -> list[str]:
    checks_domain = "filesystemdomain" in mentioned
    if mode == "NO":
        return [] if checks_domain else [_SAME_FILES]
    if "hasfiletransfer" in mentioned:
        return []
    if mode == "YES" or checks_domain:
        return ["(TARGET.HasFileTransfer)"]
    return [f"({_SAME_FILES} || (TARGET.HasFileTransfer))"]
