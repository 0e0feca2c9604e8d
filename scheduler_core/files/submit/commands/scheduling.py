"""When a job runs, and on whose account: holds, retries, limits, groups, signals and deferral."""

import re
import signal

from scheduler_core.classad import ClassAd, Expr
from scheduler_core.files.cron import CRON_KEYS, CronError, CronSchedule
from scheduler_core.files.macros.functions import constant_value
from scheduler_core.files.macros.lines import FileError, excerpt
from scheduler_core.files.submit.commands.known import copied
from scheduler_core.files.submit.description import Attributes, Description, given
from scheduler_core.model.job import JobStatus

_SUBMITTED_ON_HOLD = 15
_DEFAULT_RETRIES = 2
_DEFAULT_PREP_SECONDS = 300
_LIMIT = re.compile(r"[a-z_]\w*(?:\.[a-z_]\w*)?(?::[0-9]+(?:\.[0-9]*)?)?", re.ASCII)
_DEFERRAL_TIME = ("deferral_time", "deferraltime")
_CRON_SPELLINGS = {key: (key, attribute.lower()) for key, attribute in CRON_KEYS.items()}


def status(job: Description) -> Attributes:
    if not job.flag("hold"):
        return {"JobStatus": JobStatus.IDLE.value}
    return {
        "JobStatus": JobStatus.HELD.value,
        "HoldReasonCode": _SUBMITTED_ON_HOLD,
        "HoldReason": "submitted on hold at user's request",
    }


def exit_policy(job: Description) -> Attributes:
    own = job.expr("on_exit_remove", "onexitremove")
    retries = job.integer("max_retries", "jobmaxretries")
    success = job.integer("success_exit_code", "jobsuccessexitcode")
    until = job.expr("retry_until")
    if retries is None and success is None and until is None:
        return given(OnExitRemove=own)
    clauses = [
        "NumJobCompletions > JobMaxRetries",
        f"ExitCode =?= {0 if success is None else 'JobSuccessExitCode'}",
    ]
    if until:
        code = constant_value(until.text)
        clauses.append(f"ExitCode =?= {code}" if type(code) is int else f"({until})")
    if own:
        clauses.append(f"({own})")
    return given(
        OnExitRemove=Expr(" || ".join(clauses)),
        JobMaxRetries=_DEFAULT_RETRIES if retries is None else retries,
        JobSuccessExitCode=success,
    )


def factory(job: Description) -> Attributes:
    keys = ("max_idle", "materialize_max_idle", "jobmaterializemaxidle")
    limit, most_idle = job.integer("max_materialize", "jobmaterializelimit"), job.integer(*keys)
    if most_idle is not None and most_idle < 1:
        raise job.error(keys, "below 1, no job would ever be made")
    return given(JobMaterializeLimit=limit, JobMaterializeMaxIdle=most_idle)


def concurrency_limits(job: Description) -> Attributes:
    keys = ("concurrency_limits",)
    limits = sorted(re.findall(r"[^\s,]+", job.text(*keys).lower()))
    computed = job.expr("concurrency_limits_expr")
    if limits and computed:
        raise job.error(keys, "it cannot be used with concurrency_limits_expr")
    for limit in limits:
        if not _LIMIT.fullmatch(limit):
            raise job.error(keys, f"{excerpt(limit)} is not NAME or NAME:AMOUNT")
    return given(ConcurrencyLimits=computed or ",".join(limits))


def accounting(job: Description) -> Attributes:
    group = _account(job, "accounting_group", "accountinggroup")
    user = _account(job, "accounting_group_user", "acctgroupuser")
    # HTCondor moves a nice job to a group of its own. Here the group is not the user's to choose.
    nice = given(NiceUser=job.flag("nice_user", "niceuser") or None)
    if not group and not user:
        return nice
    user = user or job.submitter.name
    full_name = f"{group}.{user}" if group else user
    return nice | given(AcctGroup=group, AcctGroupUser=user, AccountingGroup=full_name)


def _account(job: Description, *keys: str) -> str:
    name = job.text(*keys)
    # condor_submit takes quotes as part of the name. Lint reports those as stray.
    if re.search(r'[\s"]' if job.checks_files else r"\s", name):
        raise job.error(keys, f"{excerpt(name)} must have no spaces or quotes")
    return name


def signals(job: Description) -> Attributes:
    return given(
        KillSig=_signal(job, "kill_sig", "killsig"),
        RemoveKillSig=_signal(job, "remove_kill_sig", "removekillsig"),
        HoldKillSig=_signal(job, "hold_kill_sig", "holdkillsig"),
    )


def _signal(job: Description, *keys: str) -> str | None:
    text = job.text(*keys)
    if not text:
        return None
    for known in signal.Signals:
        if text.upper() in (known.name, str(known.value)):
            return known.name
    raise job.error(keys, f"{excerpt(text)} is not a signal, such as SIGTERM or 15")


def deferral_margins(job: Description) -> Attributes:
    window = _seconds(job, "cron_window", "cronwindow", "deferral_window", "deferralwindow")
    prep = _seconds(job, "cron_prep_time", "cronpreptime", "deferral_prep_time", "deferralpreptime")
    if not any(job.text(*keys) for keys in (_DEFERRAL_TIME, *_CRON_SPELLINGS.values())):
        return {}
    return {"DeferralWindow": window or 0, "DeferralPrepTime": prep or _DEFAULT_PREP_SECONDS}


def _seconds(job: Description, *keys: str) -> Expr | None:
    expr = job.expr(*keys)
    if expr is None:
        return None
    value = constant_value(expr.text)
    if isinstance(value, str | bool | float) or (isinstance(value, int) and value < 0):
        raise job.error(keys, f"{excerpt(expr.text)} is not a whole number of seconds, 0 or more")
    return expr


def cron_check(job: Description) -> None:
    """Refuse a schedule that never ticks. condor_submit lets one through to the schedd."""
    fields = {CRON_KEYS[key]: job.text(*keys) for key, keys in _CRON_SPELLINGS.items()}
    try:
        CronSchedule.from_ad(ClassAd(given(**fields)))
    except CronError as error:
        raise FileError(job.error(_CRON_SPELLINGS[error.key], "").place, str(error)) from None


STEPS = [
    status,
    exit_policy,
    factory,
    concurrency_limits,
    accounting,
    signals,
    copied("DeferralTime", _seconds, *_DEFERRAL_TIME),
    deferral_margins,
    *(copied(CRON_KEYS[key], Description.text, *keys) for key, keys in _CRON_SPELLINGS.items()),
]
