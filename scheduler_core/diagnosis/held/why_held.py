"""Why a job is held, whether that looks unintended, and what would let it run."""

import re
from dataclasses import replace

from scheduler_core.classad import to_expr
from scheduler_core.diagnosis import wording
from scheduler_core.diagnosis.analysis.hold_categories import exceeded_resource, hold_cause
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.findings import Cause, Fix, Rule, Severity
from scheduler_core.diagnosis.held import periodic_release
from scheduler_core.diagnosis.held.over_request import over_request, use_of_request
from scheduler_core.diagnosis.held.policy_holds import POLICY_SLIP, policy_cause, would_fire
from scheduler_core.diagnosis.idle import deferral
from scheduler_core.diagnosis.wording import abbreviate, format_duration, inline, join_names
from scheduler_core.files.cron import differences
from scheduler_core.model import Job
from scheduler_core.policy.hold_codes import HoldCode

HELD = Rule("held", Severity.WARNING, "The hold code and message are all that is known.")
INVALID_CRON = Rule("invalid-cron", Severity.WARNING, "A cron field has a name for a number.")

_FILE = re.compile(r"(?:from|to) file (\S+?):|execute '([^']+)'|open '([^']+)'|directory (/\S+?):")
_FILE_ATTRIBUTES: dict[int, str] = {
    HoldCode.CANNOT_EXECUTE: "Cmd",
    HoldCode.CANNOT_OPEN_OUTPUT: "Out",
    HoldCode.CANNOT_OPEN_INPUT: "In",
    HoldCode.OUTPUT_TRANSFER: "TransferOutput",
    HoldCode.INPUT_TRANSFER: "TransferInput",
    HoldCode.BAD_WORKING_DIRECTORY: "Iwd",
}
_LIMIT_ATTRIBUTES: dict[int, str] = {
    HoldCode.INPUT_TOO_LARGE: "MaxTransferInputMB",
    HoldCode.OUTPUT_TOO_LARGE: "MaxTransferOutputMB",
    HoldCode.JOB_DURATION: "AllowedJobDuration",
    HoldCode.EXECUTE_DURATION: "AllowedExecuteDuration",
}
#: What a title lacks to be a sentence, by its first word.
_SUBJECTS = {"Ran": "it ", "Submitted": "it was ", "Waiting": "it is "}


def why_held(analysis: PoolAnalysis, job: Job) -> list[Cause]:
    cause, release = _cause(analysis, job), periodic_release.release_outlook(analysis, job)
    if release.rule is periodic_release.RELEASE_UNDEFINED:
        return [release, cause]  # The hold may be right; the surprise is that it will last.
    if release.rule is not periodic_release.NO_RELEASE:
        attributes = tuple(dict.fromkeys((*cause.attributes, *release.attributes)))
        cause = replace(cause, release=release, attributes=attributes)
    return [cause, release]


def _cause(analysis: PoolAnalysis, job: Job) -> Cause:
    code, fired = job.ad.integer("HoldReasonCode"), policy_cause(analysis, job)
    resource = exceeded_resource(job.ad)
    if resource and not (fired and fired.rule is POLICY_SLIP):
        over = over_request(analysis, job, resource)
        if fired is None:
            return over
        if over.fix and not would_fire(fired, job, over.fix):
            return replace(fired, fix=over.fix, attributes=(*fired.attributes, *over.attributes))
    if code == HoldCode.MISSED_DEFERRAL:
        return _missed_start(analysis, job)
    named = _cron_names(job) if code == HoldCode.INVALID_CRON else None
    return fired or named or _as_recorded(analysis, job)


def _missed_start(analysis: PoolAnalysis, job: Job) -> Cause:
    late = job.ad.integer("EnteredCurrentStatus") - job.ad.integer("DeferralTime")
    window = format_duration(job.ad.integer("DeferralWindow"))
    return Cause(
        deferral.MISSED_DEFERRAL,
        f"it missed its start time: it was ready {format_duration(max(late, 0))} after its "
        f"DeferralTime, and its DeferralWindow is {window}",
        attributes=("DeferralTime", "DeferralWindow"),
        fix=deferral.run_late(analysis, job),
    )


def _as_recorded(analysis: PoolAnalysis, job: Job) -> Cause:
    """The cause of a hold whose code and message say all that is known."""
    hold, reason = hold_cause(job), job.ad.string("HoldReason")
    title = hold.title.removeprefix("Held ")
    word, _, rest = title.partition(" ")
    title = f"{_SUBJECTS.get(word, '')}{word.lower() if word.isalpha() else word} {rest}".rstrip()
    about = (_FILE_ATTRIBUTES | _LIMIT_ATTRIBUTES).get(hold.code, "")
    detail = f"The hold reason is: {inline(reason, 400)}." if reason else ""
    if hold.code in _FILE_ATTRIBUTES and (file := _FILE.search(reason)):
        summary = f"{title} ({abbreviate(file[file.lastindex or 0], 90, keep_scopes=True)})"
    elif hold.code in _LIMIT_ATTRIBUTES and about in job.ad:
        summary = f"{title}, {wording.setting(about, job.ad.value(about), analysis.now)}"
    else:
        said = inline(reason, 300) or "no reason was recorded"
        summary, detail = f"{title.partition(':')[0]} (code {hold.codes}): {said}", ""
        if use := use_of_request(analysis, job):
            summary = wording.fit_headline(f"{summary}; {use}", summary)
            detail = "" if use in summary else f"By its last sample, {use}."
    names = ("HoldReason", "HoldReasonCode", *([about] if about else []))
    return Cause(HELD, summary, detail=detail, attributes=names)


def _cron_names(job: Job) -> Cause | None:
    named = [each for each in differences(job.ad) if each.fix and re.search("[A-Za-z]", each.text)]
    if not named:
        return None
    edits = tuple((each.attribute, to_expr(each.fix or "")) for each in named)
    settings = join_names(f"{attribute} = {numbers}" for attribute, numbers in edits)
    summary = f"With {settings} the schedule is valid, and the job can be released."
    return Cause(
        INVALID_CRON,
        f'its cron schedule is invalid: {named[0].attribute} is "{named[0].text}", but '
        f'HTCondor takes only numbers ("{named[0].fix}")',
        attributes=tuple(each.attribute for each in named),
        fix=Fix(summary, edits, ("release",)),
    )
