"""What a job asks of a slot: its requests, and the Requirements that condor_submit builds."""

import re

from scheduler_core.classad import UNDEFINED, ClassAd, Expr, to_expr, to_text
from scheduler_core.classad.references import names_in
from scheduler_core.classad.syntax.strings import NAME_PATTERN, STRING_PATTERN
from scheduler_core.files.macros.functions import constant_number
from scheduler_core.files.platform import platform_attributes
from scheduler_core.files.submit.commands.container import container_clauses
from scheduler_core.files.submit.commands.executable import grid_type, universe_of
from scheduler_core.files.submit.commands.gpus import gpu_properties
from scheduler_core.files.submit.commands.transfer import transfer_clauses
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
UNSTATED_DISK = Expr("DiskUsage")
_DEFAULTS = {"Cpus": Expr("1"), "Disk": UNSTATED_DISK, "Memory": UNSTATED_MEMORY}
# Misspellings that HTCondor does not take for custom resources either.
_NOT_RESOURCES = frozenset({"cpu", "gpu", "gpu_memory", "gpus_memory"})
_SYNONYMS = {"mem": "memory", "ram": "memory", "cores": "cpus"}
_REQUEST = re.compile(r"(?:request_|my\.request)([a-z]\w+)", re.IGNORECASE)
_SLOT_NAME = re.compile(rf"{STRING_PATTERN}|(?<![\w.])(?:target\.)?({NAME_PATTERN})")
_FITTING_GPUS = "countMatches(MY.RequireGPUs,TARGET.AvailableGPUs)"
_SYSTEM_NAMES = frozenset(
    {"opsys", "opsysandver", "opsyslongname", "opsysshortname", "opsysname", "opsyslegacy"}
)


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
        amount = job.sizes(_UNITS[resource], *keys)[0] if resource in _UNITS else job.expr(*keys)
    if text.startswith("-") and (constant_number(text) or 0) < 0:
        raise job.error(tuple(keys), "it cannot be below 0")
    amount = _DEFAULTS.get(resource) if amount is None else amount
    return {} if amount is None else {f"Request{resource}": amount}


def retry_requests(resource: str, job: Description) -> Attributes:
    """The requests for later tries, of which a job that outgrows its slot gets the next larger."""
    unit, request_key = _UNITS[resource], f"request_{resource.lower()}"
    key, attribute = f"retry_{request_key}", f"Request{resource}"
    amounts = job.sizes(unit, key)
    stated = job.sizes(unit, request_key, attribute.lower())
    amounts = stated[1:] or amounts
    if resource == "Memory":
        increase, most = job.size(unit, f"{key}_increase"), job.size(unit, f"{key}_max")
        if increase is not None and not amounts:
            amounts = [_increased(job, increase, most, to_expr(stated[0] if stated else 128))]
        amounts = amounts or ([most] if most else [])
    numbers = [amount for amount in amounts if isinstance(amount, int)]
    if numbers != sorted(set(numbers)):
        raise job.error((key, request_key), "each amount must be larger than the one before it")
    return {f"Retry{attribute}": Expr(f"{{{','.join(map(str, amounts))}}}")} if amounts else {}


def _increased(job: Description, increase: int | Expr, most: MaybeStorable, first: Expr) -> Expr:
    keys = ("retry_request_memory_increase",)
    if increase == 0 or (isinstance(increase, Expr) and "requestmemory" not in names_in(increase)):
        raise job.error(keys, "it must be a size above 0, or an expression of RequestMemory")
    larger = f"RequestMemory + {increase}" if isinstance(increase, int) else increase.text
    if most is not None:
        return Expr(f"min({{{larger},{most}}})")
    # With no maximum, the request rises only once.
    once = ClassAd({"RequestMemory": first, "Once": Expr(larger)}).number("Once")
    if once is None:
        raise job.error(keys, "without retry_request_memory_max, request_memory must be a size")
    return to_expr(int(once))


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
    # An image brings its own operating system.
    of_container = container_clauses(job)
    clauses += _platform_clauses(mentioned | {"opsys"} if of_container else mentioned)
    clauses += of_container
    clauses += _resource_clauses(job, resources, mentioned)
    if universe_of(job) not in (Universe.SCHEDULER, Universe.LOCAL):
        clauses += transfer_clauses(job, mentioned)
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
            is_choosy = name == "GPUs" and (gpu_properties(job) or job.text("my.requiregpus"))
            count = _FITTING_GPUS if is_choosy else f"TARGET.{name}"
            clauses.append(f"({count} >= Request{name})")
    return clauses


def _amount(job: Description, resource: str) -> MaybeStorable:
    forced = job.expr(f"my.request{resource.lower()}")
    return forced or request(resource, job).get(f"Request{resource}")


def _may_exceed(amount: MaybeStorable, least: int) -> bool:
    if amount is None:
        return False
    literal = to_expr(amount).literal
    return not isinstance(literal, int | float) or literal > least
