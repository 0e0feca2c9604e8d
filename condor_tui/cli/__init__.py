"""The `condor-tui` program: a command, the daemon, or the TUI."""

import gc
import io
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from importlib import import_module

from condor_tui.cli.grammar import parse_arguments
from condor_tui.cli.invocation import Invocation
from condor_tui.cli.output import Exit, note
from condor_tui.sources import CondorSource, EmbeddedSource, SshSource
from scheduler_core.classad import AdFormatError, BudgetExceeded, ClassAdSyntaxError
from scheduler_core.pools import BadRequest, PoolError, Unreachable

# A big pool is a million lasting objects, which the default of 700 would scan again and again.
_OBJECTS_PER_COLLECTION = 50_000


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Ads are bytes, and pass through unchanged whatever the locale.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    args = parse_arguments(sys.argv[1:] if argv is None else argv)
    try:
        with ExitStack() as cleanup:
            status = _dispatch(Invocation(args, cleanup))
            sys.stdout.flush()
        return int(status)
    except KeyboardInterrupt:
        return Exit.INTERRUPTED
    except BrokenPipeError:
        # The reader has seen enough. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Exit.DONE
    except Unreachable as error:
        return _fail(str(error), Exit.UNREACHABLE)
    except (BadRequest, AdFormatError, ClassAdSyntaxError) as error:
        return _fail(str(error), Exit.BAD_INPUT)
    except PoolError as error:
        return _fail(str(error), Exit.FAILED)
    except BudgetExceeded as error:
        return _fail(f"the evaluation ran out of budget: {error}", Exit.BAD_INPUT)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        return _fail(f"{place}{error.strerror or error}", Exit.BAD_INPUT)


def _fail(message: str, status: Exit) -> int:
    note(f"condor-tui: {message}", keep_lines=True)
    return int(status)


def _dispatch(run: Invocation) -> int:
    if run.args.config is not None and not run.args.daemon:
        raise BadRequest("--config goes with --daemon")
    if run.args.daemon:
        return _daemon(run)
    if run.args.handler is None:
        return _tui(run)
    module, _, name = run.args.handler.partition(":")
    handler: Callable[[Invocation], Exit] = getattr(import_module(f"{__name__}.{module}"), name)
    return handler(run)


def _daemon(run: Invocation) -> int:
    if run.args.handler:
        raise BadRequest("--daemon takes no command")
    named = run.named_source
    if isinstance(named, CondorSource) or (isinstance(named, SshSource) and named.state is None):
        from condor_tui.cli.watchdog import run_watchdog

        return run_watchdog(run)

    from condor_tui.cli.daemon import run_daemon
    from condor_tui.embedded import default_state_dir

    source = named or EmbeddedSource(default_state_dir())
    if run.args.read_only or not isinstance(source, EmbeddedSource):
        raise BadRequest(
            "--daemon runs the embedded scheduler, with only --state and --config; "
            "or, with --condor or --ssh, a live pool's watchdog"
        )
    return run_daemon(source.state, run.args.config)


def _tui(run: Invocation) -> int:
    profile = run.profile
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise BadRequest(
            "the TUI needs a terminal (over SSH, use ssh -t). "
            "Without one, use a command: queue, slots, holds, why or doctor; see --help"
        )
    from condor_tui.app import run_app

    return run_app(
        profile, read_only=run.args.read_only, theme=run.args.theme, syslog=run.args.syslog
    )
