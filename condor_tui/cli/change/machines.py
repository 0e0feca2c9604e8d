"""The drain command."""

from functools import partial

from condor_tui.cli.confirm import (
    as_bad_request,
    named_pool,
    not_attempted,
    print_preview,
    refused,
    report_results,
)
from condor_tui.cli.invocation import Invocation
from condor_tui.cli.output.streams import ExitStatus, print_note
from condor_tui.previews.drain import HOW_TO_KEEP_JOBS, preview_drain
from scheduler_core.model import CancelDrain, Drain, MachineAction, Outcome, Result
from scheduler_core.operations.drain_plan import plan_drain
from scheduler_core.operations.named_machines import named_machines
from scheduler_core.operations.rolling_drain import RollingDrain
from scheduler_core.pools import BadRequest, Pool
from scheduler_core.pools.condor.draining import SHUTS_DOWN


def drain(run: Invocation) -> ExitStatus:
    action, pool, names = _action(run), named_pool(run), run.args.names
    if run.args.dry_run:
        return _dry_run(run, pool, action)
    if action.ability not in pool.info.abilities:
        return _report(run, refused(pool, action, names))
    if isinstance(action, Drain) and run.args.at_most:
        return _roll(run, RollingDrain(pool, action, names, run.args.at_most))
    return _report(run, pool.perform(action, names))


def _action(run: Invocation) -> MachineAction:
    args = run.args
    if args.cancel:
        others = {"--evict": args.evict, "--reason": args.reason, "--at-most": args.at_most}
        for option in filter(others.get, others):
            raise BadRequest(f"--cancel and {option} do not go together")
        return CancelDrain()
    with as_bad_request():
        return Drain(args.evict, args.reason)


def _dry_run(run: Invocation, pool: Pool, action: MachineAction) -> ExitStatus:
    def would(name: str) -> Result:
        return not_attempted(action, [name])[0]

    if isinstance(action, CancelDrain):
        machines, not_found = named_machines(pool, run.args.names)
        results = [
            would(it.name) if it.is_draining else Result(it.name, Outcome.UNCHANGED, "not draining")
            for it in machines.values()
        ]
        return _report(run, [*results, *not_found])
    plan = plan_drain(pool, run.args.names)
    empty_times = partial(run.look_ahead.empty_times, plan)
    print_preview(preview_drain(pool, action, plan, run.args.at_most, empty_times))
    results = [each.ruled_out(action) or would(each.machine.name) for each in plan.machines]
    status = _report(run, [*results, *plan.not_found])
    return ExitStatus.UNREACHABLE if plan.failures else status


def _roll(run: Invocation, rolling: RollingDrain) -> ExitStatus:
    last = ""

    def print_if_new(status: str) -> None:
        nonlocal last
        if status != last:
            print_note(last := status)

    rolling.on_status = print_if_new
    try:
        return _report(run, rolling.run())
    except KeyboardInterrupt:
        _report(run, rolling.results)
        raise


def _report(run: Invocation, results: list[Result]) -> ExitStatus:
    if any(SHUTS_DOWN in each.message for each in results):
        print_note("\n".join(HOW_TO_KEEP_JOBS), keep_lines=True)
    return report_results(run, results, Drain.target)
