"""The commands about a pool as a whole: snapshot and stop."""

from condor_tui.cli.confirm import named_pool
from condor_tui.cli.invocation import Invocation
from condor_tui.cli.output.streams import ExitStatus, print_line, report
from condor_tui.settings.source_spec import EmbeddedSource, SshSource
from scheduler_core.model.units import pluralize
from scheduler_core.pools import BadRequest
from scheduler_core.pools.dump.pool import save_dump
from scheduler_core.pools.for_diagnosis import RecentHistory, with_whole_jobs


def snapshot(run: Invocation) -> ExitStatus:
    pool = with_whole_jobs(run.pool, run.pool.snapshot(), exactly=True)
    if pool.failures and not pool.jobs and not pool.slots:
        return report(pool)
    save_dump(RecentHistory().added_to(run.pool, pool), run.args.folder)
    jobs, slots = pluralize(len(pool.jobs), "job"), pluralize(len(pool.slots), "slot")
    print_line(f"Saved {jobs} and {slots} in {run.args.folder}")
    return report(pool)


def stop(run: Invocation) -> ExitStatus:
    source = run.source
    is_remote = isinstance(source, SshSource) and source.state is not None
    if source is None or not (is_remote or isinstance(source, EmbeddedSource)):
        raise BadRequest("only an embedded pool can be stopped; name it with --state DIR")
    named_pool(run).stop(kill_jobs=run.args.kill_jobs)
    return ExitStatus.DONE
