"""Running a command, the daemon or the TUI, and telling the user what went wrong."""

import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack
from importlib import import_module
from typing import Any

from condor_tui.cli.command_table import COMMANDS, Command
from condor_tui.cli.invocation import Invocation
from condor_tui.cli.output.progress import busy_status
from condor_tui.cli.output.streams import ExitStatus, print_note
from condor_tui.common.paths import default_state_dir
from condor_tui.settings.source_spec import CondorSource, EmbeddedSource, SshSource
from scheduler_core.classad import AdFormatError, BudgetExceeded, ClassAdSyntaxError
from scheduler_core.classad.ad import NotFetched
from scheduler_core.pools import BadRequest, PoolError, Unreachable
from scheduler_core.pools.widening import not_recorded


def run_program(args: Namespace) -> int:
    try:
        with ExitStack() as cleanup:
            return int(_dispatch(Invocation(args, cleanup)))
    except Unreachable as error:
        return _fail(str(error), ExitStatus.UNREACHABLE)
    except (BadRequest, AdFormatError, ClassAdSyntaxError) as error:
        return _fail(str(error), ExitStatus.BAD_INPUT)
    except NotFetched as missing:
        return _fail(str(not_recorded(missing)), ExitStatus.FAILED)
    except PoolError as error:
        return _fail(str(error), ExitStatus.FAILED)
    except BudgetExceeded as error:
        return _fail(f"the evaluation ran out of budget: {error}", ExitStatus.BAD_INPUT)


def _fail(message: str, status: ExitStatus) -> int:
    print_note(f"condor-tui: {message}", keep_lines=True)
    return int(status)


def _dispatch(run: Invocation) -> int:
    if run.args.config is not None and not run.args.daemon:
        raise BadRequest("--config goes with --daemon")
    if run.args.daemon:
        return _daemon(run)
    if run.args.command is None:
        return _tui(run)
    command = COMMANDS[run.args.command]
    handler: Callable[[Invocation], ExitStatus] = load_handler(command)
    with busy_status(command.busy):
        return handler(run)


def load_handler(command: Command) -> Any:
    module, _, name = command.handler.partition(":")
    return getattr(import_module(f".{module}", __package__), name)


def _daemon(run: Invocation) -> int:
    if run.args.command or run.args.as_of:
        raise BadRequest(f"--daemon takes no {'command' if run.args.command else '--as-of'}")
    named = run.named_source
    if isinstance(named, CondorSource) or (isinstance(named, SshSource) and named.state is None):
        from condor_tui.cli.program.watchdog import run_watchdog

        return run_watchdog(run)

    from condor_tui.cli.program.daemon import run_daemon

    source = named or EmbeddedSource(default_state_dir())
    if run.args.read_only or not isinstance(source, EmbeddedSource):
        raise BadRequest(
            "--daemon runs the embedded scheduler, with only --state and --config; "
            "or, with --condor or --ssh, a live pool's watchdog"
        )
    return run_daemon(source.state, run.args.config)


def _tui(run: Invocation) -> int:
    args, profile = run.args, run.profile
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise BadRequest(
            "the TUI needs a terminal as its input and its output (over SSH, use ssh -t). "
            "Without one, use a command: queue, slots, holds, why or doctor; see --help"
        )
    from condor_tui.tui.run import run_app

    return run_app(
        profile, read_only=args.read_only, theme=args.theme, syslog=args.syslog, as_of=args.as_of
    )
