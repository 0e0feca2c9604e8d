"""Why a job is held, whether that looks unintended, and what would let it run."""

import re
from dataclasses import replace

from scheduler_core.classad import (
    UNDEFINED,
    BudgetExceeded,
    ClassAd,
    Context,
    Expr,
    Trace,
    evaluate,
    holds,
    trace,
)
from scheduler_core.classad.strings import old_to_new
from scheduler_core.diagnosis import deferral
from scheduler_core.diagnosis.findings import Cause, Evidence, Fix
from scheduler_core.diagnosis.holds import exceeded_resource, hold_cause
from scheduler_core.diagnosis.job_facts import job_facts, system_policy, undefined_names
from scheduler_core.diagnosis.mentions import mentions
from scheduler_core.diagnosis.releases import release_outlook
from scheduler_core.diagnosis.repairs import outcome
from scheduler_core.diagnosis.survey import Survey
from scheduler_core.diagnosis.wording import amount, brief, grouped, inline, listed, span
from scheduler_core.matching import Side
from scheduler_core.model import Job, JobStatus
from scheduler_core.policy.hold_codes import HoldCode
from scheduler_core.policy.job_policy import Rule

_QUOTED_RULE = re.compile(
    r"The (job attribute|system macro) (\w+) expression '(.*)' evaluated to (\w+)", re.DOTALL
)
_FILE = re.compile(r"(?:from|to) file (\S+?):|execute '([^']+)'|open '([^']+)'|directory (/\S+?):")
_UNDEFINED_POLICY_CODES = (5, 27)
_POLICY_CODES = (HoldCode.JOB_POLICY, HoldCode.SYSTEM_POLICY, *_UNDEFINED_POLICY_CODES)
_FILE_ATTRIBUTES = {
    6: "Cmd",
    7: "Out",
    8: "In",
    12: "TransferOutput",
    13: "TransferInput",
    14: "Iwd",
}
_CALENDAR_WORDS = {
    "CronDayOfWeek": ("sun", "mon", "tue", "wed", "thu", "fri", "sat"),
    "CronMonth": (
        "", "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
    ),
}  # fmt: skip


def why_held(survey: Survey, job: Job) -> list[Cause]:
    cause, outlook = _cause(survey, job), release_outlook(survey, job)
    if outlook.rule == "release-undefined":
        # The hold may be right; the surprise is that it will last.
        held = inline(job.ad.string("HoldReason") or hold_cause(job).title, 40)
        codes = hold_cause(job).codes
        outlook = replace(outlook, gist=f'"{held}" ({codes}), and {outlook.gist}')
        return [outlook, cause]
    if outlook.rule == "release-due":
        cause = replace(cause, gist=f"{cause.gist}; {outlook.gist}")
    return [cause, outlook]


def _cause(survey: Survey, job: Job) -> Cause:
    code, reason = job.ad.integer("HoldReasonCode"), job.ad.string("HoldReason")
    fired = _policy_cause(survey, job) if code in _POLICY_CODES else None
    if resource := exceeded_resource(job):
        over = _over_request(survey, job, resource)
        if fired is None:
            return over
        if over.fix and not _would_fire(fired, job, over.fix):
            return replace(fired, fix=over.fix, attributes=(*fired.attributes, *over.attributes))
    if fired:
        return fired
    if code == HoldCode.MISSED_DEFERRAL:
        late = job.ad.integer("EnteredCurrentStatus") - job.ad.integer("DeferralTime")
        window = span(job.ad.integer("DeferralWindow"))
        return Cause(
            rule="missed-deferral",
            gist=(
                f"it missed its start time: it was ready {span(max(late, 0))} after its "
                f"DeferralTime, and its DeferralWindow is {window}"
            ),
            attributes=("DeferralTime", "DeferralWindow"),
            fix=deferral.run_late(survey, job, "release"),
        )
    if code == HoldCode.INVALID_CRON and (named := _cron_names(job)):
        return named
    title = hold_cause(job).title
    if code in _FILE_ATTRIBUTES and (file := _FILE.search(reason)):
        path = brief(file[file.lastindex or 0], 90, keep_scopes=True)
        gist, detail = (
            f"{title[0].lower()}{title[1:]} ({path})",
            f"The hold reason is: {inline(reason, 400)}.",
        )
    else:
        kind = title.partition(":")[0]
        lead = (
            kind.removeprefix("Held ") if kind.startswith("Held ") else kind[0].lower() + kind[1:]
        )
        gist, detail = (
            (
                f"{lead} (code {hold_cause(job).codes}): "
                f"{inline(reason, 300) or 'no reason was recorded'}"
            ),
            "",
        )
    names = (
        "HoldReason",
        "HoldReasonCode",
        *([_FILE_ATTRIBUTES[code]] if code in _FILE_ATTRIBUTES else []),
    )
    return Cause(rule="held", gist=gist, detail=detail, attributes=names)


def _would_fire(fired: Cause, job: Job, fix: Fix) -> bool:
    """Whether the clause that held the job would have held it with the fix too."""
    ad, context = as_it_was(job)
    try:
        return holds(Expr(fired.clauses[0]), ad.updated(dict(fix.edits)), None, context)
    except BudgetExceeded:
        return True


def as_it_was(job: Job) -> tuple[ClassAd, Context]:
    """The job, and the clock, at the moment of the hold."""
    was = job.ad.integer("LastJobStatus") or (
        JobStatus.RUNNING if "JobCurrentStartDate" in job.ad else JobStatus.IDLE
    )
    when = job.ad.integer("EnteredCurrentStatus")
    began = job.ad.integer("JobCurrentStartDate" if was == JobStatus.RUNNING else "QDate", when)
    return job.ad.updated({"JobStatus": int(was), "EnteredCurrentStatus": began}), Context(now=when)


def _fired_rule(survey: Survey, job: Job) -> tuple[Rule, Trace] | None:
    """The rule that the reason quotes, or else the one that is true of the job as it was."""
    ad, context = as_it_was(job)
    if quoted := _QUOTED_RULE.match(job.ad.string("HoldReason")):
        rules = [Rule(quoted[2], Expr(old_to_new(quoted[3])), quoted[1] == "system macro")]
    else:
        is_system = job.ad.integer("HoldReasonCode") == HoldCode.SYSTEM_POLICY
        rules = system_policy(survey).rules(ad, "PeriodicHold")
        rules += [Rule("OnExitHold", ad["OnExitHold"], False)] if "OnExitHold" in ad else []
        rules = [
            rule for rule in rules if rule.is_system == is_system and rule.expr.literal is not False
        ]
    traces = []
    for rule in rules:
        try:
            traces.append((rule, trace(rule.expr, ad, None, context)))
        except BudgetExceeded:
            continue
    true = [(rule, traced) for rule, traced in traces if traced.value is True]
    return next(iter(true or (traces if len(rules) == 1 else [])), None)


def _policy_cause(survey: Survey, job: Job) -> Cause | None:
    found = _fired_rule(survey, job)
    if found is None:
        return None
    rule, traced = found
    if job.ad.integer("HoldReasonCode") in _UNDEFINED_POLICY_CODES:
        is_undefined = traced.value is UNDEFINED or "UNDEFINED" in job.ad.string("HoldReason")
        return _undefined_policy(survey, job, rule, traced) if is_undefined else None
    clause = Expr(traced.deciding_clause().text if traced.value is True else rule.expr.text)
    values = job_facts(survey, clause, job.ad)
    reason = job.ad.string("HoldReason")
    said = "" if _QUOTED_RULE.match(reason) or not reason else f' ("{inline(reason, 50)}")'
    read = mentions(clause, Side.JOB, job.ad, ClassAd()).everything
    detail = (
        f"The whole expression is {brief(rule.expr, 300, keep_scopes=True)}."
        if clause != rule.expr
        else ""
    )
    gist = f"{'' if rule.is_system else 'its '}{rule.source} fired{said} on {brief(clause)}" + (
        f", with {values}" if values else ""
    )
    if job.ad.integer("LastJobStatus") == JobStatus.IDLE and "jobcurrentstartdate" in map(
        str.lower, read
    ):
        detail += (
            " That looks unintended: the job was idle, and JobCurrentStartDate is left from an "
            "earlier run, so guard it with JobStatus == 2."
        )
    return Cause(
        rule="policy",
        gist=gist,
        detail=detail.strip(),
        attributes=(rule.source, *read),
        clauses=(clause.text,),
        evidence=Evidence(expr=rule.expr, side=Side.JOB),
    )


def _undefined_policy(survey: Survey, job: Job, rule: Rule, traced: Trace) -> Cause:
    deciding = traced.deciding_clause()
    missing = [step.text for step in undefined_names(deciding)]
    through = [step.text for step in deciding.walk() if step.definition and step.value is UNDEFINED]
    if through and missing:
        origin = f"it reads {through[0]}, which is undefined until {missing[0]} is reported"
    else:
        origin = (
            f"it reads {listed(missing)}, which the job does not have"
            if missing
            else "something that it reads was not yet known"
        )
    guarded = Expr(f"{grouped(rule.expr)} =?= true")
    fix = None
    if not rule.is_system and rule.source != "OnExitRemove" and _is_false(guarded, job.ad, survey):
        summary = (
            f"Guarded with =?= true, {rule.source} is false for this job, and it can be released."
        )
        fix = Fix(summary, ((rule.source, guarded),), ("release",))
    guard = f", such as {(through or missing)[0]} =!= undefined" if missing else ""
    return Cause(
        rule="policy-undefined",
        gist=f"{rule.source} was undefined, not true: {origin}",
        detail=(
            "That looks unintended, as no limit was exceeded: older pools hold a job whose policy "
            f"is undefined. It needs a guard{guard}."
        ),
        attributes=(rule.source, *through, *missing),
        clauses=(deciding.text,),
        fix=fix,
        evidence=Evidence(expr=rule.expr, side=Side.JOB),
    )


def _is_false(expr: Expr, job: ClassAd, survey: Survey) -> bool:
    try:
        return evaluate(expr, job, None, survey.snapshot.context) is False
    except BudgetExceeded:
        return False


def _over_request(survey: Survey, job: Job, resource: str) -> Cause:
    name, usage = f"Request{resource}", f"{resource}Usage"
    asked = job.ad.number(f"{resource}Provisioned") or job.ad.number(name) or 0
    used = job.ad.number(usage)
    peak = re.search(
        r"(?:peak|last measured) usage:? (\d+) megabytes",
        job.ad.string("HoldReason"),
        re.IGNORECASE,
    )
    used = max(used or 0, int(peak[1])) if peak and resource == "Memory" else used
    gist = (
        f"it used more {resource.lower()} than its {name} of "
        f"{amount(name, job.ad.number(name) or asked, survey.now)}"
    )
    # A job killed at its limit was last measured below it, so a lower figure tells nothing.
    gist += (
        f" ({usage} reached {amount(usage, used, survey.now)})" if used and used >= asked else ""
    )
    return Cause(
        rule=f"over-{resource.lower()}",
        gist=gist,
        detail=f"The hold reason is: {inline(job.ad.string('HoldReason'), 300)}."
        if "HoldReason" in job.ad
        else "",
        attributes=(name, usage),
        fix=_larger_request(survey, job, name, max(asked, 1), used or 0),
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


def _as_numbers(text: str, words: tuple[str, ...]) -> str:
    def number(word: re.Match[str]) -> str:
        short = word[0][:3].lower()
        return str(words.index(short)) if short in words else word[0]

    return re.sub(r"[A-Za-z]{3,}", number, text)


def _cron_names(job: Job) -> Cause | None:
    for field, words in _CALENDAR_WORDS.items():
        text = job.ad.string(field)
        numbers = _as_numbers(text, words)
        if numbers != text and not re.search(r"[A-Za-z]", numbers):
            summary = (
                f'With {field} = "{numbers}" the schedule is valid, and the job can be released.'
            )
            return Cause(
                rule="invalid-cron",
                gist=(
                    f'its cron schedule is invalid: {field} is "{text}", but HTCondor takes only '
                    f'numbers ("{numbers}")'
                ),
                attributes=(field,),
                fix=Fix(summary, ((field, Expr(f'"{numbers}"')),), ("release",)),
            )
    return None
