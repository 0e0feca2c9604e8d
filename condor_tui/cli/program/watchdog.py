"""`condor-tui LIVE-SOURCE --daemon`: the watchdog, in the foreground."""

import json
import logging
import shutil
import signal
import time
from contextlib import ExitStack, closing, suppress
from urllib.parse import quote

from condor_tui.cli.invocation import Invocation
from condor_tui.cli.output.streams import ExitStatus
from condor_tui.common.log_setup import start_log
from condor_tui.common.paths import state_folder
from condor_tui.tui.runtime.interpreter_tuning import collect_garbage
from condor_tui.tui.runtime.malloc_tuning import tune_malloc
from scheduler_core.diagnosis.wording import format_duration, join_names
from scheduler_core.pools import BadRequest
from scheduler_core.recording.recorder import Recorder
from scheduler_core.watchdog.config import WatchdogConfig, load_config
from scheduler_core.watchdog.outputs import Hook
from scheduler_core.watchdog.state import StateFile
from scheduler_core.watchdog.watchdog import Event, Watchdog


def run_watchdog(run: Invocation) -> ExitStatus:
    config = load_config(run.args.config) if run.args.config else WatchdogConfig()
    if config.hook and not shutil.which(config.hook[0]):
        raise BadRequest(f"{run.args.config}: hook: {config.hook[0]} is not a program")
    if config.prometheus and not config.prometheus.parent.is_dir():
        raise BadRequest(f"{run.args.config}: prometheus: {config.prometheus.parent} is no folder")
    start_log()
    tune_malloc()
    name, path = run.pool.info.name, config.state
    acts = config.rules and not run.is_read_only
    if acts and path is None:
        path = state_folder() / "watchdog" / f"{quote(name, safe='@')}.json"
    with ExitStack() as cleanup:
        state = cleanup.enter_context(closing(StateFile(path))) if path else None
        hook = cleanup.enter_context(closing(Hook(config.hook))) if config.hook else None

        def publish(event: Event) -> None:
            line = json.dumps(event)
            print(line, flush=True)
            if hook:
                hook.send(line)

        watchdog = Watchdog(run.pool, config, state, publish)
        does = f"may act by {join_names(config.rules)} (state: {path})" if acts else "only reports"
        logging.info("watching %s every %s; it %s", name, format_duration(config.interval), does)
        if config.record:
            folder = config.record.to or run.recording_folder
            logging.info("recording every %s in %s", format_duration(config.record.every), folder)
            recorder = Recorder(run.pool, folder, config.record, after_reading=collect_garbage)
            cleanup.enter_context(closing(recorder)).start()
        with suppress(KeyboardInterrupt):
            _run_rounds(watchdog, config.interval)
    logging.info("stopped")
    return ExitStatus.DONE


def _run_rounds(watchdog: Watchdog, interval: float) -> None:
    """Run rounds until a signal stops them: at once, unless an action has to finish first."""
    is_stopping = False

    def stop(*_: object) -> None:
        nonlocal is_stopping
        is_stopping = True
        if not watchdog.is_acting:
            raise KeyboardInterrupt

    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, stop)
    while True:
        began = time.monotonic()
        try:
            watchdog.round(lambda: is_stopping)
        except BrokenPipeError:
            raise
        except Exception:
            # A single odd ad must not leave the pool unwatched for good.
            logging.exception("this round went wrong")
        if is_stopping:
            return
        # A pool that is slow to answer still rests for half of the interval.
        time.sleep(max(interval / 2, interval - (time.monotonic() - began)))
