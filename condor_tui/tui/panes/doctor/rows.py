"""The doctor's findings, the costliest first, each with its jobs and slots under it."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from condor_tui.columns.column import Column, by_kind, members
from condor_tui.columns.jobs import batch_name, status_cell
from condor_tui.columns.slots import slot_state
from condor_tui.common.styled_text import Line, joined
from condor_tui.tui.data.examination import Examination, finding_line
from condor_tui.tui.data.table.table_data import Row, TableData, TableRequest
from scheduler_core.diagnosis.findings import Finding
from scheduler_core.model import Job, Slot, Snapshot
from scheduler_core.model.units import pluralize
from scheduler_core.support.cancel import cancellable


def _job(job: Job, _: float) -> Line:
    return joined([str(job.id), job.owner, status_cell(job.status), batch_name(job)], "  ")


def _can_fix(finding: Finding, _: float) -> Line:
    fix = finding.fix
    return "" if fix is None else "advice" if fix.is_advice else [("ready", "good")]


def _figure_column(title: str, field: str) -> Column:
    read = attrgetter(field)
    cell = by_kind({Finding: lambda finding, _: f"{read(finding):,.0f}" if read(finding) else ""})
    return Column(title, cell, is_numeric=True, fields=members(field))


def _slot(slot: Slot, _: float) -> Line:
    return joined([slot.name, slot_state(slot)], "  ")


_COLUMNS: tuple[Column[Finding], ...] = (
    Column(
        "PROBLEM",
        by_kind({Finding: finding_line, Job: _job, Slot: _slot}),
        widest=210,
        narrowest=60,
        fields={
            **members("rule", "severity", "headline"),
            "subjects": lambda finding, _: " ".join(finding.subjects),
        },
    ),
    _figure_column("JOBS", "jobs"),
    _figure_column("CORES", "cores"),
    Column(
        "FIX",
        by_kind({Finding: _can_fix}),
        expendable=1,
        fields={"fix": lambda finding, _: finding.fix.summary if finding.fix else None},
    ),
)


def finding_rows(findings: Sequence[Finding], snapshot: Snapshot) -> list[Row[Finding]]:
    """A row for each finding. Its id leaves out the wording, which changes between readings."""
    known: dict[str, Job | Slot] = {it.name: it.slots[0] for it in snapshot.machines if it.slots}
    known |= snapshot.slot_by_name
    known.update((str(job.id), job) for job in cancellable(snapshot.jobs))
    rows = []
    for finding in findings:
        own_id = (finding.rule, finding.attributes, finding.subjects[:1])
        subjects = [known[name] for name in cancellable(finding.subjects) if name in known]
        children: list[Row[Any]] = [
            Row((own_id, each.id), each, members=(each.id,))
            if isinstance(each, Job)
            else Row((own_id, each.name), each)
            for each in cancellable(subjects)
        ]
        jobs = [each.id for each in subjects if isinstance(each, Job)]
        rows.append(Row(own_id, finding, children, jobs))
    return rows


def doctor_table(examination: Examination, request: TableRequest, healthy: str) -> TableData:
    def text(row: Row[Finding]) -> str:
        it = row.item
        return " ".join([it.severity, it.rule, it.headline, *it.subjects]).lower()

    rows, problems = examination.rows, len(examination.problems)
    notes = pluralize(len(rows) - problems, "note") if len(rows) > problems else ""
    return TableData(
        _COLUMNS,
        request.filter.keep(rows, text),
        request.folds,
        empty="No finding has that text. Esc clears it."
        if rows
        else examination.obstacle or healthy,
        caption=joined([pluralize(problems, "problem"), notes]) if rows else "",
    )
