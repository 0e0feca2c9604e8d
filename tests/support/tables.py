"""Tables of jobs with one column of the user's own."""

from condor_tui.columns.column import Column
from condor_tui.columns.jobs import ID
from condor_tui.tui.data.table.export import items_of
from condor_tui.tui.data.table.table_data import Row, SortOrder, TableData
from condor_tui.tui.data.table.user_columns import values_of, with_computed
from scheduler_core.classad import ClassAd, Context, parse
from scheduler_core.model import Job


def jobs_with(values):
    ads = (ClassAd({"ClusterId": 1, "ProcId": n} | each) for n, each in enumerate(values))
    return [Job.of(ad) for ad in ads]


def table_of(jobs, text, *, is_descending=False, unread=0):
    expr = parse(text)
    values = values_of([expr], {job.id: job.ad for job in jobs[unread:]}, Context(now=0))
    rows = [Row(job.id, job) for job in jobs]
    table_data = TableData(
        [Column("ID", lambda item, _: str(getattr(item, "id", item)), fields=ID.fields)],
        [Row(0, "all", rows)],
        exported=items_of(Job),
    )
    return with_computed(table_data, {"X": expr}, values, SortOrder("X", is_descending))
