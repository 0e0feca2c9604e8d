"""Whether a held job's release expressions can ever fire."""

from scheduler_core.classad import UNDEFINED, ClassAd, Context, Expr, holds, trace
from scheduler_core.diagnosis.analysis.clock import first_moment
from scheduler_core.diagnosis.analysis.evaluation import (
    job_facts,
    system_policy,
    undefined_names,
    within_budget,
)
from scheduler_core.diagnosis.analysis.hold_categories import hold_cause
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.analysis.referenced_attributes import direct, mentions
from scheduler_core.diagnosis.findings import Cause, Evidence, Fix, Rule, Severity
from scheduler_core.diagnosis.lint.known_attributes import is_misspelt_name, likely_names
from scheduler_core.diagnosis.wording import abbreviate, format_duration, grouped, inline
from scheduler_core.matching import Side
from scheduler_core.model import Job
from scheduler_core.policy.hold_codes import HoldCode
from scheduler_core.policy.job_policy import PolicyExpr

NO_RELEASE = Rule("no-release", Severity.INFO, "No policy will release it.")
RELEASE_DUE = Rule("release-due", Severity.INFO, "A policy will release it.")
RELEASE_NEVER = Rule("release-never", Severity.WARNING, "Its release policy stays false.")
RELEASE_UNDEFINED = Rule(
    "release-undefined", Severity.ERROR, "Its release policy reads a missing name."
)

_MORE_TRIES = 2
_HOLD_FACTS = ("HoldReasonCode", "HoldReasonSubCode", "HoldReason", "NumJobStarts", "NumHolds")


def release_outlook(analysis: PoolAnalysis, job: Job) -> Cause:
    rules = [
        rule
        for rule in system_policy(analysis).rules(job.ad, "PeriodicRelease")
        if rule.expr.literal is not False
    ]
    if job.ad.integer("HoldReasonCode") == HoldCode.USER_REQUEST:
        summary = (
            "no policy frees a hold that a person made, so it stays until somebody releases it"
        )
        return Cause(NO_RELEASE, summary)
    if not rules:
        summary = "it has no PeriodicRelease, so it stays held until somebody releases it"
        unseen = ", unless the pool has a SYSTEM_PERIODIC_RELEASE"
        return Cause(NO_RELEASE, summary if analysis.snapshot.settings else summary + unseen)
    times = [
        (when, rule)
        for rule in rules
        if (when := fires_at(analysis, rule.expr, job.ad)) is not None
    ]
    if not times:
        return _never(analysis, job, rules[0])
    when, rule = min(times, key=lambda pair: pair[0])
    moment = (
        f"in {format_duration(when - analysis.now)}"
        if when > analysis.now
        else "at the next check of policy"
    )
    return Cause(
        RELEASE_DUE,
        f"{rule.source} will release it {moment}",
        attributes=(rule.source,),
        clauses=(rule.expr.text,),
        evidence=Evidence(expr=rule.expr, side=Side.JOB),
    )


def fires_at(analysis: PoolAnalysis, expr: Expr, ad: ClassAd) -> int | None:
    """When `expr` first holds. A held job's ad does not change, so only the clock can turn it."""
    read = mentions(expr, Side.JOB, ad, ClassAd())
    has_server_time = "servertime" in read.names[Side.JOB]

    def test(when: int) -> bool:
        then = ad.updated({"ServerTime": when}) if has_server_time else ad
        return bool(within_budget(holds, expr, then, None, Context(now=when, max_steps=20_000)))

    now = int(analysis.now)
    if not (read.reads_clock or has_server_time):
        return now if test(now) else None
    turned = first_moment(test, now, is_cyclic=False)
    return first_moment(test, now, is_cyclic=True) or turned if read.is_cyclic else turned


def _with_limit(release: Expr, job: Job) -> Expr:
    """The release with a limit on tries, without which the job could be released for ever."""
    if "NumJobStarts" not in job.ad or any(
        name.lower().startswith("num") for _, name in direct(release)[0]
    ):
        return release
    return Expr(
        f"{grouped(release)} && NumJobStarts < {job.ad.integer('NumJobStarts') + _MORE_TRIES}"
    )


def _never(analysis: PoolAnalysis, job: Job, rule: PolicyExpr) -> Cause:
    fix, names = None, []
    # The clock is far enough ahead that a clause which only waits is not blamed.
    traced = within_budget(trace, rule.expr, job.ad, None, Context(now=analysis.now + 2**27))
    if traced is None:
        summary = f"its {rule.source} is too costly to evaluate"
        return Cause(RELEASE_NEVER, summary, attributes=(rule.source,))
    deciding = traced.deciding_clause()
    missing = undefined_names(deciding)
    if missing and (deciding.value is UNDEFINED or deciding.operator == "=?="):
        wrong = missing[0]
        reason, names = f"{wrong.text} does not exist", [wrong.text]
        # The Periodic* attributes are the policy's own constants, and say nothing of this hold.
        known = [
            name
            for name in (*_HOLD_FACTS, *job.ad)
            if not name.lower().startswith(("periodic", "last"))
        ]
        for right in likely_names(wrong.text.rpartition(".")[2], known)[:1]:
            reason, names = f"{reason} (use {right})", [*names, right]
            text = rule.expr.text
            mended = _with_limit(
                Expr(text[: wrong.node.start] + right + text[wrong.node.end :]), job
            )
            if (
                not rule.is_system
                and wrong.source == rule.expr
                and is_misspelt_name(wrong.text.rpartition(".")[2], right)
                and fires_at(analysis, mended, job.ad) is not None
            ):
                fix = Fix(
                    f"With {right} in place of {wrong.text}, {rule.source} fires for this hold.",
                    ((rule.source, mended),),
                )
    else:
        reason = (
            f"{abbreviate(deciding.text, 60)} stays false, with "
            f"{job_facts(analysis, Expr(deciding.text), job.ad) or 'nothing to change it'}"
        )
    read = mentions(Expr(deciding.text), Side.JOB, job.ad, ClassAd()).everything
    summary = f"its {rule.source} can never fire"
    if names:
        # An undefined release makes the headline, so it names the hold too.
        hold = hold_cause(job)
        message = inline(job.ad.string("HoldReason") or hold.title, 40)
        summary = f'"{message}" ({hold.codes}), and {summary}'
    return Cause(
        RELEASE_UNDEFINED if names else RELEASE_NEVER,
        summary,
        reason=reason,
        attributes=tuple(dict.fromkeys((rule.source, *names, *read))),
        clauses=(deciding.text,),
        fix=fix,
        evidence=Evidence(expr=rule.expr, side=Side.JOB),
    )
