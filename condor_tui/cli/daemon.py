"""`condor-tui --daemon`: the embedded scheduler, headless and in the foreground."""

import asyncio
import logging
from pathlib import Path

from condor_tui.text import visible
from scheduler_core.daemon.service import running
from scheduler_core.daemon.state_folder import AlreadyRunning, StartError
from scheduler_core.daemon.store import StoreError
from scheduler_core.pools import BadRequest, Refused


class _Formatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        return visible(super().formatMessage(record))


def run_daemon(state_dir: Path, config: Path | None) -> int:
    """Raises PoolError if it cannot start."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logging.basicConfig(level=logging.INFO, handlers=[handler])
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
        await service.until_stopped()
