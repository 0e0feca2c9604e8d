"""The commands that perform an action."""

import re
from dataclasses import fields
from pathlib import Path
from typing import assert_never

from condor_tui.cli.command_table import COMMANDS
from condor_tui.cli.confirm import (
    as_bad_request,
    ask_to_proceed,
    is_dry_run,
    named_pool,
    not_attempted,
    refused,
    report_results,
)
from condor_tui.cli.invocation import Invocation
from condor_tui.cli.output.ads import print_ads
from condor_tui.cli.output.progress import show_progress
from condor_tui.cli.output.streams import ExitStatus, print_line, print_note, print_warnings
from condor_tui.common.parse_input import assignments, parse_typed
from condor_tui.common.paths import default_state_dir
from condor_tui.settings.source_spec import EmbeddedSource
from scheduler_core.model import JobAction, Outcome, Result, actions
from scheduler_core.model.actions import Action, TargetKind
from scheduler_core.model.units import pluralize
from scheduler_core.pools import BadRequest, Plan, carry_out, make_plan
from scheduler_core.pools.plans import plan_for_owners

_IDS_SHOWN = 20
# A constraint that is only job numbers, such as 12.0, 12-15 or 12 || 13.
_JOB_NUMBERS = re.compile(r"(?=.*[1-9])[-+.\d\s()|&]+")
# NAME@DOMAIN, or a name that neither begins nor ends like a job's id, as l2.0 does.
_OWNER = re.compile(r"\w[\w.$-]*@[\w.-]+|(?!.*\.\d+$)[^\W\d][\w.$-]*")


def act(run: Invocation) -> ExitStatus:
    """Perform the command's `action`, whose fields come from the options of the same names."""
    kind = actions.ACTIONS[COMMANDS[run.args.command].action]
    given = {each.name: vars(run.args)[each.name] for each in fields(kind) if each.name in run.args}
    with as_bad_request():
        action = kind(**given)
    return _perform(run, action)


def edit(run: Invocation) -> ExitStatus:
    run.args.expr = parse_typed(run.args.expr)
    return act(run)


def _perform(run: Invocation, action: Action) -> ExitStatus:
    match action.target:
        case TargetKind.JOB:
            assert isinstance(action, JobAction)
            return _act_on_jobs(run, action)
        case TargetKind.MACHINE | TargetKind.USER:
            names = run.args.names
        case TargetKind.SCHEDD | TargetKind.POOL:
            names = [run.pool.info.name]
        case _:
            assert_never(action.target)
    pool = named_pool(run)
    is_offered = action.ability in pool.info.abilities
    results = pool.perform(action, names) if is_offered else refused(pool, action, names)
    return report_results(run, results, action.target)


def _act_on_jobs(run: Invocation, action: JobAction) -> ExitStatus:
    owners, constraint = _owners(run, action), run.constraint
    if bool(run.args.jobs) == (constraint is not None):
        raise BadRequest("name the jobs, or give --constraint, but not both")
    if constraint is not None and _JOB_NUMBERS.fullmatch(constraint.text.strip()):
        raise BadRequest(
            f"as a constraint, {constraint} is only a number, which is true of every job; "
            "to name a job, leave out --constraint, and for all jobs write true"
        )
    refs = None if owners else run.refs
    pool = named_pool(run)
    if owners:
        plan = plan_for_owners(pool, action, owners)
    else:
        plan = make_plan(pool, action, refs, constraint)
    if has_constraint := plan.constraint is not None:
        plan = plan.without_wrong_state()
    is_wider_than_named = has_constraint or bool(plan.dag_nodes)
    if is_wider_than_named or is_dry_run(run, action):
        _preview(plan)
    for line in plan.notes:
        print_note(line)

    targets = [*(factory.id for factory in plan.factories), *(job.id for job in plan.jobs)]
    if is_dry_run(run, action):
        status = report_results(run, [*plan.skipped, *not_attempted(action, targets)])
    elif action.ability not in pool.info.abilities:
        report_results(run, [*plan.skipped, *refused(pool, action, targets)])
        status = ExitStatus.FAILED
    elif targets and is_wider_than_named and not ask_to_proceed(run, is_required=has_constraint):
        report_results(run, [])
        status = ExitStatus.FAILED
    else:
        status = report_results(run, carry_out(pool, plan, show_progress))
    return ExitStatus.UNREACHABLE if plan.is_partial else status


def _owners(run: Invocation, action: JobAction) -> list[str]:
    """The owners that are named. Beside a job's id, a word is more likely a mistyped one."""
    if isinstance(action, actions.Edit | actions.SetPriority):
        return []
    owners = [word for word in run.args.jobs if _OWNER.fullmatch(word)]
    if owners and len(owners) < len(run.args.jobs):
        raise BadRequest(f"{owners[0]!r} is not a job; name either jobs or owners, but not both")
    return owners


def _preview(plan: Plan) -> None:
    nodes = f", of which {len(plan.dag_nodes):,} go with their DAG" if plan.dag_nodes else ""
    print_note(f"This would {plan.action.verb()} {pluralize(len(plan.jobs), 'job')}{nodes}.")
    for owner, count in plan.jobs_by_owner:
        ids = [str(job.id) for job in plan.jobs if job.owner == owner]
        more = " ..." if len(ids) > _IDS_SHOWN else ""
        print_note(f"  {owner}: {count:,} ({' '.join(ids[:_IDS_SHOWN])}{more})")
    for factory in plan.factories:
        unmade = f"{pluralize(factory.unmade, 'job')} not yet made"
        print_note(f"  and factory {factory.id} of {factory.ad.string('Owner')}, with {unmade}")


def submit(run: Invocation) -> ExitStatus:
    macros = dict(assignments(run.args.macros))
    is_dry = run.args.dry_run
    if is_dry and run.source is None:
        run.source = EmbeddedSource(default_state_dir())  # a dry run there needs no daemon
    submission = named_pool(run).submit(Path(run.args.file), macros, dry_run=is_dry)
    print_warnings(submission.warnings)
    ids = [job.id for job in submission.jobs]
    if is_dry:
        print_ads((job.ad for job in submission.jobs), as_json=run.args.json)
    elif run.args.json:
        report_results(run, [Result(each, Outcome.DONE, "submitted") for each in ids])
    else:
        span = " to ".join(map(str, dict.fromkeys(ids[:1] + ids[-1:])))
        print_line(f"Submitted {pluralize(len(ids), 'job')}" + (f": {span}" if span else ""))
    return ExitStatus.DONE
