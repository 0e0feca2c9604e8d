"""`condor-tui --daemon`: the embedded scheduler, headless and in the foreground."""

import asyncio
import logging
from pathlib import Path

from condor_tui.common.log_setup import start_log
from condor_tui.sources.daemon_recorder import recording_while_wanted
from scheduler_core.daemon.service import running
from scheduler_core.daemon.state_folder import AlreadyRunning, StartError
from scheduler_core.daemon.store import StoreError
from scheduler_core.pools import BadRequest, Refused


def run_daemon(state_dir: Path, config: Path | None) -> int:
    """Raises PoolError if the daemon cannot start."""
    start_log()
    try:
        asyncio.run(_serve(state_dir, config))
    except (AlreadyRunning, StoreError) as error:
        raise Refused(str(error)) from None
    except StartError as error:
        raise BadRequest(str(error)) from None
    logging.info("stopped")
    return 0


async def _serve(state_dir: Path, config: Path | None) -> None:
    async with running(state_dir, config) as service:
        loop = service.main_loop
        async with recording_while_wanted(state_dir, lambda: loop.scheduler.config.record):
            await service.until_stopped()
