"""A DAG's nodes as a tree, and the lines above and below it."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

from condor_tui.columns.dag import NODE_COLUMNS, node_note, progress_line
from condor_tui.columns.jobs import batch_name
from condor_tui.common.styled_text import Line, joined
from condor_tui.tui.data.table.table_data import Row, TableData, TableRequest
from scheduler_core.diagnosis.past.dag_nodes import rescue_sentence
from scheduler_core.diagnosis.past.dag_run import NodeState, RunNode, state_in_queue
from scheduler_core.files.dag import Dependency
from scheduler_core.model import JobId
from scheduler_core.model.units import pluralize
from scheduler_core.operations.dags.report import DagReport, DagVerdict
from scheduler_core.support.cancel import cancellable

#: Deeper nodes are indented no further, so that a long chain stays on the screen.
_DEEPEST = 6
#: No node's name has a space.
DAGMAN_ROW = "DAGMan job"
_ROLES = {
    DagVerdict.RUNNING: "good",
    DagVerdict.BLOCKED: "warning",
    DagVerdict.DOOMED: "bad",
    DagVerdict.FAILED: "bad",
    DagVerdict.DONE: "good",
}


def _row(node: RunNode) -> Row[RunNode]:
    return Row(node.name, node, [], [job.id for job in node.queued])


def _tree(nodes: Iterable[RunNode]) -> list[Row[RunNode]]:
    """Each node stands once, under the last of its parents. Parents must come first."""
    roots: list[Row[RunNode]] = []
    #: By node: its place in the order, the depth of its children, and the list that takes them.
    placed: dict[str, tuple[int, int, Any]] = {}
    under: dict[Dependency, tuple[int, int, Any]] = {}
    top = -1, 0, roots
    for place, node in enumerate(cancellable(nodes)):
        for each in node.dependencies:
            if each not in under:
                under[each] = max((placed.get(name, top) for name in each.parents), default=top)
        _, depth, siblings = max(map(under.__getitem__, node.dependencies), default=top)
        siblings.append(row := _row(node))
        placed[node.name] = place, depth + 1, row.children if depth < _DEEPEST else siblings
    return roots


def _dagman(report: DagReport) -> RunNode:
    job = report.run.job
    if not job.status.is_finished:
        return RunNode(DAGMAN_ROW, state_in_queue(job), job=job.id, queued=[job])
    state = NodeState.DONE if report.verdict is DagVerdict.DONE else NodeState.FAILED
    return RunNode(DAGMAN_ROW, state, job=job.id)


def node_table(report: DagReport, request: TableRequest) -> TableData:
    nodes: Sequence[RunNode] = list(report.run.nodes.values())
    caption = pluralize(len(nodes), "node")
    if request.filter:
        nodes = request.filter.keep(nodes, _text)
        roots, caption = list(map(_row, cancellable(nodes))), f"{len(nodes):,} of {caption}"
    else:
        # Marking everything must not reach the DAGMan job, so it has no members.
        roots = [Row(DAGMAN_ROW, _dagman(report)), *_tree(nodes)]
    empty = "No node has that text. Esc clears it."
    return TableData(
        NODE_COLUMNS, roots, request.folds, empty=empty, caption=caption, exported=lambda _: nodes
    )


def _text(node: RunNode) -> str:
    return f"{node.name} {node.state} {node.job or ''} {node_note(node)}".lower()


def first_to_see(report: DagReport, opened_on: JobId) -> str | None:
    """The name of that job's node, or else of the node that the verdict is about."""
    own = (node.name for node in report.run.nodes.values() if node.job == opened_on)
    failed = (node.name for node in report.run.failed)
    waited_on = (node.path.partition("/")[0] for node in report.waiting_on)
    return next(chain(own, failed, waited_on), None)


def heading_lines(report: DagReport) -> list[Line]:
    job = report.run.job
    verdict, colon, phrase = report.headline.partition(":")
    progress = progress_line(report.counts, is_over=job.status.is_finished)
    return [
        joined([[(f"DAG {job.id}", "key")], job.owner, batch_name(job)]),
        [(verdict + colon, _ROLES[report.verdict]), (phrase, "")],
        progress,
        [(" ".join([*report.remarks, rescue_sentence(report.run)]).strip(), "muted")],
        *([(f"! {gap}", "warning")] for gap in report.run.gaps),
    ]


def failure_lines(report: DagReport, node: RunNode) -> list[Line]:
    """How the node failed, or the first node inside it, with the end of its error."""
    inside = node.inner.failures(f"{node.name}/") if node.inner else iter(())
    path, node = next(inside, (node.name, node))
    if not node.failed_in:
        return []
    error = report.error_of(node)
    problem = f"No error output: {error.problem}." if error.problem else ""
    lines = ([("│ ", "muted"), (line, "")] for line in error.lines)
    return [[(node.in_full(path), "strong")], *lines, [(problem, "muted")]]
