"""Jobs held for using more than they requested, and a request that would do."""

from math import ceil

from scheduler_core.classad import Expr
from scheduler_core.diagnosis.analysis.clause_failure import Edits
from scheduler_core.diagnosis.analysis.evaluation import system_policy
from scheduler_core.diagnosis.analysis.hold_categories import request_of_run
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.analysis.resource_usage import peak_use
from scheduler_core.diagnosis.findings import Cause, Evidence, Fix, Rule, Severity
from scheduler_core.diagnosis.idle.requirement_fixes import outcome
from scheduler_core.diagnosis.wording import amount, inline
from scheduler_core.matching.match import Side
from scheduler_core.model import Job
from scheduler_core.policy.hold_codes import HoldCode

OVER_MEMORY = Rule("over-memory", Severity.WARNING, "It used more memory than it requested.")
OVER_DISK = Rule("over-disk", Severity.WARNING, "It used more disk than it requested.")

_MARGIN = 1.2


def use_of_request(analysis: PoolAnalysis, job: Job) -> str:
    """The job's use of memory in words, if a policy's hold message speaks of memory."""
    ad = job.ad
    used, asked = ad.number("MemoryUsage"), ad.number("RequestMemory")
    is_policy = ad.integer("HoldReasonCode") in (HoldCode.JOB_POLICY, HoldCode.SYSTEM_POLICY)
    if not (is_policy and used and asked and "memory" in ad.string("HoldReason").lower()):
        return ""
    figures = (amount("RequestMemory", each, analysis.now) for each in (used, asked))
    return "it used {} of its RequestMemory of {}".format(*figures)


def over_request(analysis: PoolAnalysis, job: Job, resource: str) -> Cause:
    name, usage, reason = f"Request{resource}", f"{resource}Usage", job.ad.string("HoldReason")
    limit, used = request_of_run(job.ad, resource), peak_use(job.ad, resource)
    asked = amount(name, limit, analysis.now)
    summary = f"it used more {resource.lower()} than its {name} of {asked}"
    if used > limit:
        who = usage if used == job.ad.number(usage) else "it"
        summary += f" ({who} reached {amount(usage, used, analysis.now)})"
    fix = _larger_request(analysis, job, name, limit, max(used, limit)) if limit else None
    notes = [f"The hold reason is: {inline(reason, 300)}."] if reason else []
    if fix is None and analysis.slots and analysis.fitting(job.ad):
        notes.append("With a request large enough, it could not run in this pool.")
    return Cause(
        OVER_MEMORY if resource == "Memory" else OVER_DISK,
        summary,
        detail=" ".join(notes),
        attributes=(name, usage),
        fix=fix,
        evidence=Evidence(Side.JOB, expr=Expr(f"{usage} > {name}")),
    )


def _larger_request(
    analysis: PoolAnalysis, job: Job, name: str, asked: float, used: float
) -> Fix | None:
    """Doubling gives the jobs of a group the same fix. If that fits nowhere, a little more may."""
    present = job.ad.number(name) or 0
    if present >= used * _MARGIN:
        risen = f"Its {name} has since risen to {amount(name, present, analysis.now)}"
        return _releasing(analysis, job, f"{risen}, so release it", ())
    doubled = asked * 2
    while doubled < used * _MARGIN:
        doubled *= 2
    for size in (doubled, used * 1.25, used * 1.05):
        summary = f"Raise {name} to {amount(name, size, analysis.now)} and release it"
        edits = ((name, Expr(str(ceil(size)))),)
        if size > present and (fix := _releasing(analysis, job, summary, edits)):
            return fix
    return None


def _releasing(analysis: PoolAnalysis, job: Job, summary: str, edits: Edits) -> Fix | None:
    """A fix that edits and releases the job, if it would then find a slot and not be held again."""
    edited = job.ad.updated(dict(edits))
    released = edited.updated({"JobStatus": 1})
    again = system_policy(analysis).periodic(released, analysis.snapshot.context)
    result = outcome(analysis, edited)
    return Fix(f"{summary}: {result}.", edits, ("release",)) if result and again is None else None
