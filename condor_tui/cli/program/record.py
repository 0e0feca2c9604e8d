"""The `record` command, in the foreground."""

import logging
import signal
import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import TypeVar

from condor_tui.cli.invocation import Invocation
from condor_tui.cli.output.streams import ExitStatus
from condor_tui.common.log_setup import start_log
from condor_tui.tui.runtime.interpreter_tuning import collect_garbage
from condor_tui.tui.runtime.malloc_tuning import tune_malloc
from scheduler_core.files.recording_options import READERS, RecordingOptions
from scheduler_core.model.units import duration, size
from scheduler_core.pools import BadRequest
from scheduler_core.recording.recorder import Recorder

Value = TypeVar("Value")


def record(run: Invocation) -> ExitStatus:
    tune_malloc()
    args = run.args
    options = RecordingOptions(
        every=_flag("--every", READERS["every"], args.every) or RecordingOptions.every,
        keep=_flag("--keep", READERS["keep"], args.keep),
        max_bytes=_flag("--max-size", READERS["max_size"], args.max_size),
    )
    if args.as_of or not run.pool.info.is_live:
        raise BadRequest("only a live pool can be recorded; --to names the recording's folder")
    start_log()
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    folder = args.to or run.recording_folder
    recorder = Recorder(run.pool, folder, options, after_reading=collect_garbage)
    with closing(recorder), suppress(KeyboardInterrupt):
        session = recorder.open()
        logging.info(
            "recording %s every %s in %s, which keeps %s and at most %s",
            run.pool.info.name,
            duration(options.every),
            folder,
            duration(session.keep),
            size(session.max_bytes),
        )
        while True:
            time.sleep(recorder.record_or_note())
    logging.info("stopped")
    return ExitStatus.DONE


def _flag(name: str, read: Callable[[str], Value], text: str | None) -> Value | None:
    try:
        return None if text is None else read(text)
    except ValueError as error:
        raise BadRequest(f"{name}: {error}") from None
