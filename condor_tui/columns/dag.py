"""The columns of a DAG's nodes, and the lines on a DAG that the command and the page share."""

from itertools import islice

from condor_tui.columns.column import Column, member
from condor_tui.common.styled_text import Line, bar, joined
from scheduler_core.diagnosis.past.dag_run import NodeState, RunNode
from scheduler_core.model.units import pluralize

_SIGNS = {
    NodeState.FAILED: ("✗", "bad"),
    NodeState.HELD: ("■", "warning"),
    NodeState.RUNNING: ("●", "good"),
    NodeState.IDLE: ("○", ""),
    NodeState.PRE: ("»", "good"),
    NodeState.POST: ("»", "good"),
    NodeState.SUBMITTED: ("»", ""),
    NodeState.READY: ("○", "muted"),
    NodeState.WAITING: ("…", "muted"),
    NodeState.FUTILE: ("✗", "muted"),
    NodeState.UNFINISHED: ("–", "muted"),
    NodeState.UNKNOWN: ("?", "muted"),
    NodeState.DONE: ("✓", "muted"),
}
_MOST_PARENTS = 3


def _state(state: NodeState, count: str = "") -> Line:
    sign, role = _SIGNS[state]
    return [(f"{sign} {count}{state}", role)]


def progress_line(counts: dict[str, int], *, is_over: bool) -> Line:
    if not (total := counts["total"]):
        return ""
    shown = (NodeState.FAILED, NodeState.FUTILE) if is_over else _SIGNS.keys() - {NodeState.DONE}
    others = (_state(s, f"{counts[s]:,} ") for s in _SIGNS if s in shown and counts.get(s))
    done = f" {counts['done']:,} of {pluralize(total, 'node')} done"
    return joined([[*bar(counts["done"], total, 12, "good"), (done, "")], *others])


def _retries(node: RunNode, _: float) -> str:
    most = node.declared.retries if node.declared else 0
    return f"{node.retry}/{most}" if most else str(node.retry or "")


def _parents(node: RunNode, _: float) -> str:
    names = (name for each in node.dependencies for name in each.parents)
    more = sum(len(each.parents) for each in node.dependencies) - _MOST_PARENTS
    return " ".join(islice(names, _MOST_PARENTS)) + f" +{more:,}" * (more > 0)


def node_note(node: RunNode, _: float = 0) -> str:
    kind = node.declared.kind if node.declared and node.declared.kind != "JOB" else ""
    jobs = pluralize(len(node.queued), "job") if node.queued[1:] else ""
    doom = "can no longer succeed" if node.inner and node.inner.is_doomed else ""
    return "; ".join(filter(None, (kind, jobs, doom, node.ending, node.remark)))


def exit_code(node: RunNode, _: float = 0) -> int | None:
    return node.exit.number if node.exit and not node.exit.is_signal else None


def job_text(node: RunNode, _: float = 0) -> str | None:
    return str(node.job) if node.job else None


NODE_COLUMNS: list[Column[RunNode]] = [
    Column("NODE", member("name"), widest=48, fields={"node": member("name")}),
    Column(
        "STATE",
        lambda node, _: _state(node.state),
        has_sign=True,
        fields={"state": member("state.value")},
    ),
    Column("JOB", lambda node, _: job_text(node) or "", widest=48, fields={"job": job_text}),
    Column("RETRY", _retries, is_numeric=True, fields={"retry": member("retry")}),
    # Parents are not exported: two wide layers would give millions of names.
    Column("AFTER", _parents, widest=32, expendable=1, fields={}),
    Column(
        "NOTE",
        node_note,
        widest=120,
        narrowest=16,
        fields={"exit_code": exit_code, "note": node_note},
    ),
]
