"""Steps that refuse, by name, what the embedded scheduler cannot honour."""

import re
from functools import partial

from scheduler_core.files.source import FileError, Place
from scheduler_core.files.submit import keys, program, transfer
from scheduler_core.files.submit.description import Attributes, Description, Step

_SUPPORTED_UNIVERSES = ("vanilla", "local", "scheduler")
_LACKS = "the embedded scheduler does not support"
_MACRO = re.compile(r"\$\w*\((\w+)")
_TURNED_OFF = ("", "false", "never", "0")


def refusal_steps(job: Description) -> list[Step]:
    steps: list[Step] = [_universe, _transfers]
    settings = job.macros.settings.values()
    macros = {name for setting in settings for name in _MACRO.findall(setting.raw.lower())}
    for key in job.given_keys():
        feature = keys.missing_feature(key)
        # A name that only looks like one of HTCondor's families may be the user's own macro.
        if feature and (key in keys.REFUSED or key not in macros):
            steps.append(partial(_refuse, key, feature))
        if key in keys.WITHOUT_EFFECT:
            steps.append(partial(_warn, key))
    return steps


def refuse_slot_values(name: str, raw: str, place: Place) -> None:
    if "$$(" in raw:
        raise FileError(place, f"{name}: {_LACKS} $$(), which takes values from the matched slot")


def _universe(job: Description) -> Attributes:
    name = program.universe_name(job)
    if name not in _SUPPORTED_UNIVERSES:
        supported = ", ".join(_SUPPORTED_UNIVERSES)
        raise job.error(program.UNIVERSE, f"{_LACKS} the {name} universe, only {supported}")
    if name != "vanilla":
        job.warn(program.UNIVERSE, f"the embedded scheduler gives {name} jobs a slot, as any other")
    return {}


def _transfers(job: Description) -> Attributes:
    if job.text(*transfer.WHEN).upper() == "ON_EXIT_OR_EVICT":
        raise job.error(transfer.WHEN, f"{_LACKS} ON_EXIT_OR_EVICT")
    for spellings in (transfer.INPUT_FILES, transfer.REMAPS):
        if transfer.URL.search(job.text(*spellings)):
            raise job.error(spellings, f"{_LACKS} URLs")
    return {}


def _refuse(key: str, feature: str, job: Description) -> Attributes:
    if job.text(key).lower() not in _TURNED_OFF:
        raise job.error((key,), f"{_LACKS} {feature}")
    return {}


def _warn(key: str, job: Description) -> Attributes:
    if job.text(key).lower() not in _TURNED_OFF:
        job.warn((key,), f"it has no effect; the embedded scheduler {keys.WITHOUT_EFFECT[key]}")
    return {}
