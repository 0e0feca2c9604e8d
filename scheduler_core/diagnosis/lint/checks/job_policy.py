"""Hold, release and remove policy that does not do what it seems to.

These rules evaluate the policy on an imagined job, so the form in which it is written is no matter.
"""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from scheduler_core.classad import UNDEFINED, ClassAd, Expr, Storable
from scheduler_core.classad.syntax import tree
from scheduler_core.classad.values import truth
from scheduler_core.diagnosis.findings import Finding, Severity
from scheduler_core.diagnosis.lint.expression import (
    NOW,
    LintedExpr,
    TextEdit,
    evaluate,
    keys_in,
    references,
    replacing,
)
from scheduler_core.model import JobStatus
from scheduler_core.model.units import duration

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
    subject: LintedExpr
    code: int
    subcode: Expr | None = None
    reason: Expr | None = None


def check_policy(
    holds: Sequence[HoldPolicy],
    releases: Sequence[LintedExpr],
    removes: Sequence[LintedExpr],
    update_interval: int,
    cpu_severity: Severity | None,
) -> Iterator[Finding]:
    for release in releases:
        yield from _constant_in_release(release)
        yield from _endless_loop(holds, release, removes)
    for policy in (*(hold.subject for hold in holds), *removes):
        if "periodic" in policy.attribute.lower():
            yield from _unguarded_timer(policy, is_hold=policy not in removes)
            if cpu_severity:
                yield from _early_cpu_test(policy, update_interval, cpu_severity)


def _fires(subject: LintedExpr, job: Mapping[str, Storable], node: tree.Node | None = None) -> bool:
    expr = Expr(subject.text(node)) if node else subject.expr
    return truth(evaluate(expr, subject.ad.updated(job))) is True


def _keys(names: Sequence[str]) -> set[str]:
    return {name.lower() for name in names}


def _constant_in_release(release: LintedExpr) -> Iterator[Finding]:
    for node, _, name in release.references:
        if meant := _HOLD_CONSTANTS.get(name.lower()):
            problem = f"{name} is a fixed setting, not the cause of this hold, so any hold passes"
            fix = release.rewrite(node, replacing(node, meant))
            yield release.finding("release-tests-setting", Severity.WARNING, node, problem, fix)


def _endless_loop(
    holds: Sequence[HoldPolicy], release: LintedExpr, removes: Sequence[LintedExpr]
) -> Iterator[Finding]:
    """The release still fires after a million holds, and nothing else ends them."""
    worn: dict[str, Storable] = {
        **dict.fromkeys(_COUNTERS, 10**9),
        **dict.fromkeys(("QDate", "JobStartDate"), NOW - 3000 * _DAY),
        **dict.fromkeys(("EnteredCurrentStatus", *_RUN_STARTS), NOW),
    }
    for hold in holds:
        held = worn | _held_by(hold)
        waited = held | dict.fromkeys(("EnteredCurrentStatus", *_RUN_STARTS), NOW - 30 * _DAY)
        states = [held | {"JobStatus": int(status)} for status in JobStatus]
        is_removed = any(_fires(remove, state) for remove in removes for state in states)
        if _fires(release, waited) and not is_removed and _can_recur(hold.subject, worn):
            root = release.expr.tree
            capped = f"({release.text(tree.bare(root))}) && NumHolds < 10"
            problem = f"nothing limits the releases of what {hold.subject.label} holds"
            yield release.finding(
                "hold-release-loop",
                Severity.WARNING,
                root,
                f"{problem}, so a job can loop between held and released for ever",
                release.rewrite(root, replacing(root, capped)).summary,
                [hold.subject.attribute],
            )
            return


def _held_by(hold: HoldPolicy) -> dict[str, Storable]:
    return {
        "JobStatus": int(JobStatus.HELD),
        "HoldReasonCode": hold.code,
        "HoldReasonSubCode": hold.subcode or 0,
        "HoldReason": hold.reason or "",
    }


def _can_recur(hold: LintedExpr, worn: Mapping[str, Storable]) -> bool:
    root = hold.expr.tree
    if hold.constant(root) is not None:
        return _fires(hold, worn)
    for clause in tree.operands_of(root, "&&"):
        keys = keys_in(clause)
        if keys and keys <= _keys(_COUNTERS) and not _fires(hold, worn, clause):
            return False
    # A request that grows with use or with each try outgrows the hold.
    requests = (hold.ad.get(key) for key in hold.keys_behind(root) if key.startswith("request"))
    return all(expr is None or expr.literal is not None for expr in requests)


def _unguarded_timer(policy: LintedExpr, *, is_hold: bool) -> Iterator[Finding]:
    """The start of the last run stays in the ad, so a timer on it goes on while the job is idle."""
    timers = _keys(_RUN_STARTS) | ({"enteredcurrentstatus"} if is_hold else set())
    idle = {"JobStatus": int(JobStatus.IDLE), **dict.fromkeys(_CPU_FIGURES, 0)}
    recent, long_ago = (idle | dict.fromkeys(_ALL_STARTS, NOW - age) for age in (0, 3000 * _DAY))
    for clause in tree.operands_of(policy.expr.tree, "||"):
        keys = policy.keys_behind(clause)
        if "jobstatus" in keys or not keys & timers:
            continue
        if _fires(policy, long_ago, clause) and not _fires(policy, recent, clause):
            verb = "holds" if is_hold else "removes"
            problem = f"{policy.quote(clause)} has no JobStatus test, so it also {verb} idle jobs"
            guarded = replacing(clause, f"JobStatus == 2 && ({policy.text(clause)})")
            advice = f"{policy.rewrite(clause, guarded).summary}, unless idle jobs are meant too"
            yield policy.finding(
                "unguarded-timer", Severity.WARNING, clause, problem, advice, ["JobStatus"]
            )


def _early_cpu_test(policy: LintedExpr, interval: int, severity: Severity) -> Iterator[Finding]:
    """The policy would spare a busy job, but fires before the job's CPU use is reported."""

    def fires(clause: tree.Node, age: int, load: int) -> bool:
        job: dict[str, Storable] = {
            "JobStatus": int(JobStatus.RUNNING),
            **dict.fromkeys(_ALL_STARTS, NOW - age),
            **dict.fromkeys(_CPU_FIGURES, load),
            "RemoteWallClockTime": age,
        }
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
            yield policy.finding("early-cpu-test", severity, clause, problem, advice)


def undefined_until_run(policy: LintedExpr) -> Iterator[Finding]:
    """For pools that hold a job whose policy is undefined. Recent releases take that for false."""
    fresh: ClassAd = policy.ad.without(*_SET_BY_A_RUN).updated({"JobStatus": 2})
    if evaluate(policy.expr, fresh) is not UNDEFINED:
        return
    edits: list[TextEdit] = []
    late = []
    for test in policy.comparisons:
        names = [each.name for each in references(test.node) if each.key in _keys(_SET_BY_A_RUN)]
        is_inside_an_edit = any(edit.start <= test.node.start < edit.end for edit in edits)
        if names and test.operator not in ("=?=", "=!=") and not is_inside_an_edit:
            guards = [f"{name} =!= undefined && " for name in dict.fromkeys(names)]
            guarded = "".join(guards) + policy.text(test.node)
            is_enclosed = any(
                isinstance(node, tree.Parens) and node.inner is test.node for node in policy.nodes
            )
            edits.append(replacing(test.node, guarded if is_enclosed else f"({guarded})"))
            late.append((names[0], test.node))
    if late:
        name, clause = late[0]
        problem = (
            f"{name} is undefined until the job has run and reported it, "
            "and this pool holds a job whose policy is undefined"
        )
        fix = policy.rewrite(policy.expr.tree, *edits)
        yield policy.finding("undefined-until-run", Severity.WARNING, clause, problem, fix)
