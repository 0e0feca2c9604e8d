"""Every step that makes a job's attributes, and the keys that none of them reads."""

from functools import partial

from scheduler_core.classad import UNDEFINED
from scheduler_core.classad.syntax.strings import is_plain_name
from scheduler_core.files.macros.lines import FileError
from scheduler_core.files.submit.commands import (
    container,
    ec2,
    executable,
    gpus,
    proxy,
    resources,
    scheduling,
    transfer,
)
from scheduler_core.files.submit.commands import known as keys
from scheduler_core.files.submit.description import Attributes, Description, SubmitStep

_CUSTOM, _REMOTE = "my.", "my.remote_"
_SIMILARITY = 0.75
_MOST_SUGGESTIONS = 50


def _custom(key: str, attribute: str, job: Description) -> Attributes:
    setting = job.setting(key)
    name = (setting.name if setting else key)[len(key) - len(attribute) :]
    if not is_plain_name(name):
        raise job.error((key,), "that is not a name for an attribute")
    return {name: job.expr(key) or UNDEFINED}


def standard_steps(job: Description) -> list[SubmitStep]:
    names = resources.resource_names(job)
    requests = [partial(resources.request, name) for name in names]
    requests += (partial(resources.retry_requests, name) for name in ("Memory", "Disk"))
    fixed = [*executable.STEPS, *container.STEPS, *transfer.STEPS, *scheduling.STEPS, *keys.STEPS]
    fixed += (gpus.gpu_properties, proxy.x509_proxy)
    return [*fixed, *requests, partial(resources.requirements, names), *ec2.ec2_steps(job)]


def custom_keys(job: Description) -> dict[str, str]:
    """`+Name` and `MY.Name`, by the attribute that each sets, all in lower case.

    For a job that goes to another schedd, `+remote_Name` sets Name there. Setting it here too
    keeps it under this pool's checks and quotas, and lets `why` and `edit` see what will run.
    """
    custom = [key for key in job.given_keys() if key.startswith(_CUSTOM)]
    remote = [key for key in custom if key.startswith(_REMOTE)]
    if remote and executable.grid_type(job) != "condor":
        remote = []
    return {key.removeprefix(_CUSTOM): key for key in custom if key not in remote} | {
        key.removeprefix(_REMOTE): key for key in remote if key not in keys.REMOTE_UNIVERSE
    }


def custom_steps(job: Description) -> list[SubmitStep]:
    """The steps for custom attributes, which win over what the standard steps make."""
    return [partial(_custom, key, attribute) for attribute, key in custom_keys(job).items()]


def unused_keys(job: Description) -> list[FileError]:
    """A warning for each setting that is no key and that no macro used. Call it last."""
    known = {*keys.HARMLESS, *keys.WITHOUT_EFFECT, *keys.REFUSED, *keys.REMOTE_UNIVERSE}
    suggestions = sorted(key for key in known | {each[0] for each in job.asked} if "*" not in key)
    known.update(job.macros.used, *job.asked)
    warnings: list[FileError] = []
    for key in job.macros.settings:
        if key in known or "." in key or keys.missing_feature(key):
            continue
        import difflib

        candidates = suggestions if len(warnings) < _MOST_SUGGESTIONS else []
        likely = difflib.get_close_matches(key[:100], candidates, n=1, cutoff=_SIMILARITY)
        hint = f"; did you mean {likely[0]}?" if likely else ""
        warnings.append(job.error((key,), f"it is not a submit key, and no macro uses it{hint}"))
    return warnings
