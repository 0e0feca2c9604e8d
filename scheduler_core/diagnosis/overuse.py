"""Jobs held for using more than they requested, and a request that would do."""

import re

from scheduler_core.classad import (
    Expr,
)
from scheduler_core.diagnosis.findings import Cause, Evidence, Fix
from scheduler_core.diagnosis.job_facts import system_policy
from scheduler_core.diagnosis.repairs import outcome
from scheduler_core.diagnosis.survey import Survey
from scheduler_core.diagnosis.wording import amount, inline
from scheduler_core.matching import Side
from scheduler_core.model import Job

_PEAK = re.compile(r"(?:peak|last measured) usage:? (\d+) megabytes", re.IGNORECASE)


def over_request(survey: Survey, job: Job, resource: str) -> Cause:
    name, usage, reason = f"Request{resource}", f"{resource}Usage", job.ad.string("HoldReason")
    asked = job.ad.number(f"{resource}Provisioned") or job.ad.number(name) or 0
    peak = _PEAK.search(reason) if resource == "Memory" else None
    used = max(job.ad.number(usage) or 0, int(peak[1]) if peak else 0)
    # A request that follows usage, as the default one does, has risen since the run got its slot.
    limit = min(job.ad.number(name) or asked, asked)
    gist = f"it used more {resource.lower()} than its {name} of {amount(name, limit, survey.now)}"
    # A job killed at its limit was last measured below it, so a lower figure tells nothing.
    if used and used >= asked:
        gist += f" ({usage} reached {amount(usage, used, survey.now)})"
    fix = _larger_request(survey, job, name, max(asked, 1), used)
    notes = [f"The hold reason is: {inline(reason, 300)}."] if reason else []
    if fix is None and survey.slots and survey.fitting(job.ad):
        notes.append("With a request large enough, it could not run in this pool.")
    return Cause(
        rule=f"over-{resource.lower()}",
        gist=gist,
        detail=" ".join(notes),
        attributes=(name, usage),
        fix=fix,
        evidence=Evidence(expr=Expr(f"{usage} > {name}"), side=Side.JOB),
    )


def _larger_request(survey: Survey, job: Job, name: str, asked: float, used: float) -> Fix | None:
    """Doubling gives the jobs of a group the same fix. If that fits nowhere, a little more may."""
    doubled = asked * 2
    while doubled < used * 1.2:
        doubled *= 2
    for size in (doubled, max(asked, used) * 1.25, max(asked, used) * 1.05):
        edits = ((name, Expr(str(int(size) + (size % 1 > 0)))),)
        edited = job.ad.updated(dict(edits))
        again = system_policy(survey).periodic(
            edited.updated({"JobStatus": 1}), survey.snapshot.context
        )
        if (result := outcome(survey, edited)) and again is None:
            return Fix(
                f"Raise {name} to {amount(name, size, survey.now)} and release it: {result}.",
                edits,
                ("release",),
            )
    return None
