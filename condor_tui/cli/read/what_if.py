"""The `what-if` command."""

from collections.abc import Mapping, Sequence

from condor_tui.cli.invocation import Invocation
from condor_tui.cli.output.streams import ExitStatus, print_json, print_line, report
from condor_tui.common.parse_input import typed_settings
from scheduler_core.diagnosis.wording import join_names
from scheduler_core.forecast.what_if import Change, what_if
from scheduler_core.model import JobId
from scheduler_core.model.job import select
from scheduler_core.model.units import pluralize
from scheduler_core.operations.analysis import analysed, read_for_diagnosis
from scheduler_core.pools import BadRequest

_CHANGE_WORDS = {
    Change.STRANDED: "would lose every slot",
    Change.LOSES: "would lose some slots",
    Change.GAINS: "would gain slots",
    Change.HELD: "would be held",
    Change.RELEASED: "would be released",
    Change.REMOVED: "would be removed",
}


def _encoded_changes(ids: Mapping[Change, Sequence[JobId]]) -> dict[str, object]:
    return {change.value: [str(job) for job in ids.get(change, ())] for change in Change}


def what_if_command(run: Invocation) -> ExitStatus:
    settings = typed_settings(run.args.set)
    snapshot = read_for_diagnosis(run.pool, exactly=True)
    jobs = select(snapshot.jobs, None, run.constraint, snapshot.context)
    try:
        forecast = analysed(run.pool, snapshot, lambda analysis: what_if(analysis, settings, jobs))
    except ValueError as error:
        raise BadRequest(str(error)) from None
    users = forecast.by_user()
    if run.args.json:
        print_json({
            "users": [{"user": user} | _encoded_changes(ids) for user, ids in users.items()],
            "jobs": [
                {"job": str(each.job.id), "user": each.job.owner, "changes": list(each.changes)}
                | {"slots_before": each.slots_before, "slots_after": each.slots_after}
                for each in forecast.impacts
            ],
            "notes": forecast.notes,
        })  # fmt: skip
        return report(snapshot)
    for user, changes in users.items():
        print_line(user)
        stranded = set(changes.get(Change.STRANDED, ()))
        losing = changes.get(Change.LOSES, ())
        changes[Change.LOSES] = [job for job in losing if job not in stranded]
        for change in filter(changes.get, Change):
            count, ids = pluralize(len(changes[change]), "job"), map(str, changes[change])
            print_line(f"  {count} {_CHANGE_WORDS[change]}: {join_names(ids, 8)}")
    print_line(f"{len(forecast.impacts):,} of {pluralize(len(jobs), 'job')} would be affected.")
    for line in forecast.notes:
        print_line(line)
    return report(snapshot)
