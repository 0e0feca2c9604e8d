"""Hold, release and remove policy that does not do what it seems to.

The checks evaluate the policy on an imagined job, so it does not matter how it is written.
"""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from scheduler_core.classad import UNDEFINED, ClassAd, Expr, Storable
from scheduler_core.classad.syntax import tree
from scheduler_core.classad.values import truth
from scheduler_core.diagnosis.findings import Rule, Severity
from scheduler_core.diagnosis.lint.checks.job_lease import seconds
from scheduler_core.diagnosis.lint.expression import NOW, LintedExpr, evaluate, keys_in, references
from scheduler_core.diagnosis.lint.mistake import Mistakes, TextEdit, replacing
from scheduler_core.model import JobStatus
from scheduler_core.model.units import duration
from scheduler_core.policy.hold_codes import HoldCode

RELEASE_LOOP = Rule("hold-release-loop", Severity.WARNING, "Nothing ends the holds and releases.")
TESTS_SETTING = Rule("release-tests-setting", Severity.WARNING, "Any hold passes the test.")
UNGUARDED_TIMER = Rule("unguarded-timer", Severity.WARNING, "It also fires on an idle job.")
# RemoteUserCpu can silence this rule where it is only a remark. That attribute is left out of
# `reads`, since it would give every job that has run a group of its own.
EARLY_CPU_TEST = Rule("early-cpu-test", Severity.WARNING, "It can catch a busy job.")
_HOLD = ("HoldReasonCode", "HoldReason")
UNTIL_RUN = Rule("undefined-until-run", Severity.WARNING, "An old pool holds the job.", reads=_HOLD)
_COUNTERS = (
    "NumJobStarts", "NumShadowStarts", "NumHolds", "NumSystemHolds", "JobRunCount", "NumRestarts",
    "NumJobMatches", "NumJobCompletions", "RemoteWallClockTime", "CumulativeSlotTime",
)  # fmt: skip
_RUN_STARTS = ("JobCurrentStartDate", "JobCurrentStartExecutingDate")
_ALL_STARTS = (*_RUN_STARTS, "JobStartDate", "ShadowBday", "EnteredCurrentStatus", "QDate")
_CPU_FIGURES = ("RemoteUserCpu", "RemoteSysCpu", "CpusUsage")
_SET_BY_A_RUN = (
    "MemoryUsage", "ResidentSetSize", "ProportionalSetSizeKb", "CpusUsage", "ExitCode",
    "ExitSignal", "JobCurrentStartExecutingDate",
)  # fmt: skip
_HOLD_CONSTANTS = {
    "periodicholdsubcode": "HoldReasonSubCode", "onexitholdsubcode": "HoldReasonSubCode",
    "periodicholdreason": "HoldReason", "onexitholdreason": "HoldReason",
}  # fmt: skip
_DAY = 86_400
# The starter's first report comes this late, and the others follow at its interval.
_FIRST_UPDATE = 8


class HoldPolicy(NamedTuple):
    linted: LintedExpr
    code: int
    subcode: Expr | None
    reason: Expr | None


def check_policy(
    holds: Sequence[HoldPolicy],
    releases: Sequence[LintedExpr],
    removes: Sequence[LintedExpr],
    settings: Mapping[str, str],
    cpu_severity: Severity | None,
) -> Mistakes:
    update_interval = seconds(settings, "STARTER_UPDATE_INTERVAL")
    for release in releases:
        yield from _constant_in_release(release)
        yield from _endless_loop(holds, release, removes)
    for policy in (*(hold.linted for hold in holds), *removes):
        if "periodic" in policy.attribute.lower():
            yield from _unguarded_timer(policy, is_hold=policy not in removes)
            if cpu_severity:
                yield from _early_cpu_test(policy, update_interval, cpu_severity)


def check_job_policy(
    parsed: Mapping[str, LintedExpr], settings: Mapping[str, str], cpu_severity: Severity | None
) -> Mistakes:
    """Check a job's own policy, given its attributes by lower-case name."""
    holds = [
        HoldPolicy(hold, HoldCode.JOB_POLICY, *map(hold.ad.get, (f"{key}subcode", f"{key}reason")))
        for key in ("periodichold", "onexithold")
        if (hold := parsed.get(key))
    ]
    releases = [parsed["periodicrelease"]] if "periodicrelease" in parsed else []
    removes = [parsed["periodicremove"]] if "periodicremove" in parsed else []
    return check_policy(holds, releases, removes, settings, cpu_severity)


def _fires(linted: LintedExpr, job: Mapping[str, Storable], node: tree.Node | None = None) -> bool:
    expr = Expr(linted.text(node)) if node else linted.expr
    return truth(evaluate(expr, linted.ad.updated(job))) is True


def _imagined(status: JobStatus, age: int, load: int = 0) -> dict[str, int]:
    """A job that last started `age` seconds ago, and has reported `load` as its use of CPU."""
    figures = dict.fromkeys(_ALL_STARTS, NOW - age) | dict.fromkeys(_CPU_FIGURES, load)
    return figures | {"JobStatus": int(status)}


def _keys(names: Sequence[str]) -> set[str]:
    return {name.lower() for name in names}


def _constant_in_release(release: LintedExpr) -> Mistakes:
    for node, _, name in release.references:
        if meant := _HOLD_CONSTANTS.get(name.lower()):
            problem = f"{name} is a fixed setting, not the cause of this hold, so any hold passes"
            yield release.mistake(TESTS_SETTING, node, problem, [replacing(node, meant)])


def _endless_loop(
    holds: Sequence[HoldPolicy], release: LintedExpr, removes: Sequence[LintedExpr]
) -> Mistakes:
    """The release still fires after a million holds, and nothing else ends them."""
    old_job: dict[str, Storable] = {
        **dict.fromkeys(_COUNTERS, 10**9),
        **dict.fromkeys(("QDate", "JobStartDate"), NOW - 3000 * _DAY),
        **dict.fromkeys(("EnteredCurrentStatus", *_RUN_STARTS), NOW),
    }
    for hold in holds:
        held = old_job | {"JobStatus": int(JobStatus.HELD), "HoldReason": hold.reason or ""}
        held |= {"HoldReasonCode": int(hold.code), "HoldReasonSubCode": hold.subcode or 0}
        waited = held | dict.fromkeys(("EnteredCurrentStatus", *_RUN_STARTS), NOW - 30 * _DAY)
        states = [held | {"JobStatus": int(status)} for status in JobStatus]
        is_removed = any(_fires(remove, state) for remove in removes for state in states)
        if _fires(release, waited) and not is_removed and _can_recur(hold.linted, old_job):
            root = release.expr.tree
            capped = f"({release.text(tree.bare(root))}) && NumHolds < 10"
            problem = (
                f"nothing limits the releases of what {hold.linted.label} holds, "
                "so a job can loop between held and released for ever"
            )
            advice = release.rewrite(root, replacing(root, capped)).summary
            yield release.mistake(RELEASE_LOOP, root, problem, advice, [hold.linted.attribute])
            return


def _can_recur(hold: LintedExpr, old_job: Mapping[str, Storable]) -> bool:
    root = hold.expr.tree
    if hold.constant(root) is not None:
        return _fires(hold, old_job)
    for clause in tree.operands_of(root, "&&"):
        keys = keys_in(clause)
        if keys and keys <= _keys(_COUNTERS) and not _fires(hold, old_job, clause):
            return False
    # A request that grows with use or with each try outgrows the hold.
    requests = (hold.ad.get(key) for key in hold.keys_behind(root) if key.startswith("request"))
    return all(expr is None or expr.literal is not None for expr in requests)


def _unguarded_timer(policy: LintedExpr, *, is_hold: bool) -> Mistakes:
    """The start of the last run stays in the ad, so a timer on it goes on while the job is idle."""
    timers = _keys(_RUN_STARTS) | ({"enteredcurrentstatus"} if is_hold else set())
    recent, long_ago = _imagined(JobStatus.IDLE, 0), _imagined(JobStatus.IDLE, 3000 * _DAY)
    for clause in tree.operands_of(policy.expr.tree, "||"):
        keys = policy.keys_behind(clause)
        if "jobstatus" in keys or not keys & timers:
            continue
        if _fires(policy, long_ago, clause) and not _fires(policy, recent, clause):
            verb = "holds" if is_hold else "removes"
            problem = f"{policy.quote(clause)} has no JobStatus test, so it also {verb} idle jobs"
            guarded = replacing(clause, f"JobStatus == 2 && ({policy.text(clause)})")
            advice = f"{policy.rewrite(clause, guarded).summary}, unless idle jobs are meant too"
            yield policy.mistake(UNGUARDED_TIMER, clause, problem, advice, ["JobStatus"])


def _early_cpu_test(policy: LintedExpr, interval: int, severity: Severity) -> Mistakes:
    """The policy would spare a busy job, but fires before the job's CPU use is reported."""

    def fires(clause: tree.Node, age: int, load: int) -> bool:
        job = _imagined(JobStatus.RUNNING, age, load) | {"RemoteWallClockTime": age}
        return _fires(policy, job, clause)

    latest = interval + _FIRST_UPDATE
    for clause in tree.operands_of(policy.expr.tree, "||"):
        reads_cpu = policy.keys_behind(clause) & _keys(_CPU_FIGURES)
        if reads_cpu and fires(clause, latest, 0) and not fires(clause, latest, 10**9):
            first = bisect_left(range(latest), True, key=lambda age: fires(clause, age, 0))
            grace = f"a grace time of {max(0, first - 1)} s"
            hedge = "by default " if severity is Severity.INFO else ""
            problem = (
                f"the CPU test has {grace}, but {hedge}CPU use is updated only every {interval} s "
                "(STARTER_UPDATE_INTERVAL), so it can catch a busy job"
            )
            advice = f"Allow {duration(2 * interval)} or more, or lower STARTER_UPDATE_INTERVAL"
            yield policy.mistake(EARLY_CPU_TEST, clause, problem, advice, severity=severity)


def undefined_until_run(policy: LintedExpr) -> Mistakes:
    """Check policy in an old pool, which holds a job whose policy is undefined."""
    fresh: ClassAd = policy.ad.without(*_SET_BY_A_RUN).updated({"JobStatus": 2})
    if evaluate(policy.expr, fresh) is not UNDEFINED:
        return
    edits: list[TextEdit] = []
    late = []
    enclosed = {node.inner for node in policy.nodes if isinstance(node, tree.Parens)}
    for test in policy.comparisons:
        names = [each.name for each in references(test.node) if each.key in _keys(_SET_BY_A_RUN)]
        is_inside_an_edit = any(edit.start <= test.node.start < edit.end for edit in edits)
        if names and test.operator not in ("=?=", "=!=") and not is_inside_an_edit:
            guards = [f"{name} =!= undefined && " for name in dict.fromkeys(names)]
            guarded = "".join(guards) + policy.text(test.node)
            edits.append(replacing(test.node, guarded if test.node in enclosed else f"({guarded})"))
            late.append((names[0], test.node))
    if late:
        name, clause = late[0]
        problem = (
            f"{name} is undefined until the job has run and reported it, "
            "and this pool holds a job whose policy is undefined"
        )
        yield policy.mistake(UNTIL_RUN, clause, problem, policy.rewrite(policy.expr.tree, *edits))
