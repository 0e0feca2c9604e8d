"""Checks that refuse, by name, what the embedded scheduler cannot honour."""

import re
from collections.abc import Callable
from functools import partial

from scheduler_core.files.ec2_endpoint import endpoint_of
from scheduler_core.files.macros.lines import excerpt
from scheduler_core.files.submit.commands import ec2, executable, known, transfer
from scheduler_core.files.submit.description import Description
from scheduler_core.model.job import Universe
from scheduler_core.support.urls import transfer_method

_Check = Callable[[Description], None]
_SUPPORTED_UNIVERSES = ("vanilla", "container", "docker", "local", "scheduler", "grid")
_GRID_FORMS = {"condor": "condor SCHEDD POOL", "ec2": "ec2 URL"}
_LACKS = "the embedded scheduler does not support"
_MACRO = re.compile(r"\$\w*\((\w+)")
_TURNED_OFF = ("", "false", "never", "0")


def refusal_checks(job: Description) -> list[_Check]:
    checks: list[_Check] = [_universe, _grid_resource, _remote_universe, _streams]
    settings = job.macros.settings.values()
    macros = {name for setting in settings for name in _MACRO.findall(setting.raw.lower())}
    for key in job.given_keys():
        feature = known.missing_feature(key)
        # A name that only looks like one of HTCondor's families may be the user's own macro.
        if feature and (key in known.REFUSED or key not in macros):
            checks.append(partial(_refuse, key, feature))
        if ec2.is_ec2_key(key) and key not in macros:
            checks.append(partial(_only_for_ec2, key))
        if key in known.WITHOUT_EFFECT:
            checks.append(partial(_warn, key))
    return checks


def _universe(job: Description) -> None:
    name = executable.universe_name(job)
    if name not in _SUPPORTED_UNIVERSES:
        supported = ", ".join(_SUPPORTED_UNIVERSES)
        raise job.error(executable.UNIVERSE, f"{_LACKS} the {name} universe, only {supported}")
    if name in ("local", "scheduler"):
        note = f"the embedded scheduler gives {name} jobs a slot, as any other"
        job.warn(executable.UNIVERSE, note)


def _grid_resource(job: Description) -> None:
    key = ("my.gridresource", *executable.GRID_RESOURCE)
    if executable.universe_name(job) != "grid":
        if job.text(*key):
            raise job.error(key, "it needs universe = grid")
        return
    words, forms = executable.grid_resource(job), " and ".join(map(repr, _GRID_FORMS.values()))
    if not words:
        raise job.error(executable.UNIVERSE, f"a grid job needs a grid_resource, one of {forms}")
    if words[0] not in _GRID_FORMS:
        note = " (Deltacloud was retired in 2015)" if words[0] == "deltacloud" else ""
        raise job.error(key, f"{_LACKS} the type {excerpt(words[0])}{note}, only {forms}")
    if len(words) != len(_GRID_FORMS[words[0]].split()):
        raise job.error(key, f"write it as {_GRID_FORMS[words[0]]}")
    if words[0] == "ec2":
        job.parsed(key, endpoint_of, words[1])
        ec2.check_whole(job)


def _remote_universe(job: Description) -> None:
    for key in known.REMOTE_UNIVERSE:
        if job.text(key).lower() not in ("", "vanilla", str(Universe.VANILLA.value)):
            raise job.error((key,), "a job that is handed to a schedd runs there as vanilla")


def _only_for_ec2(key: str, job: Description) -> None:
    if executable.grid_type(job) != "ec2" and job.text(key):
        raise job.error((key,), "it needs universe = grid and grid_resource = ec2 URL")


def _streams(job: Description) -> None:
    for keys in transfer.STREAMS:
        if transfer_method(job.text(*keys)):
            raise job.error(keys, f"{_LACKS} a URL as a standard stream")
    if "$$(" in job.text(*transfer.LOG):
        raise job.error(transfer.LOG, "it is written before any match, so $$() has no value")


def _refuse(key: str, feature: str, job: Description) -> None:
    if job.text(key).lower() not in _TURNED_OFF:
        raise job.error((key,), f"{_LACKS} {feature}")


def _warn(key: str, job: Description) -> None:
    if job.text(key).lower() not in _TURNED_OFF:
        job.warn((key,), f"it has no effect; the embedded scheduler {known.WITHOUT_EFFECT[key]}")
