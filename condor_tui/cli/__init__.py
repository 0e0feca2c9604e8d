"""The `condor-tui` program. Nothing of ours is imported until Ctrl-C can be taken quietly."""

import io
import os
import sys
from collections.abc import Sequence

_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    try:
        from condor_tui.tui.runtime.interpreter_tuning import tuned_for_command

        with tuned_for_command(ends_process=argv is None):
            return _run(sys.argv[1:] if argv is None else argv)
    except KeyboardInterrupt:
        return _INTERRUPTED


def _run(words: Sequence[str]) -> int:
    from condor_tui.cli.output.streams import ExitStatus, discard, ignoring_broken_pipe, print_note
    from condor_tui.cli.parser import parse_arguments

    _prepare_streams()
    try:
        try:
            args = parse_arguments(words)
            from condor_tui.cli.dispatch import run_program

            return run_program(args)
        finally:
            with ignoring_broken_pipe():
                sys.stdout.flush()
    except BrokenPipeError:
        discard(sys.stdout)  # how a command that would go on for ever learns to end
        return ExitStatus.DONE
    except OSError as error:
        problem = (f"{error.filename}: " if error.filename else "") + str(error.strerror or error)
    except MemoryError:
        problem = "out of memory"
    print_note(f"condor-tui: {problem}")
    try:
        sys.stdout.flush()
    except OSError:
        discard(sys.stdout)
    return ExitStatus.BAD_INPUT


def _prepare_streams() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # closed by the caller, as with <&-
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Ads are bytes, and pass through unchanged whatever the locale.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
