"""Running the admin's probes, whose output becomes slot attributes."""

import asyncio
import os
import signal
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import IO

from scheduler_core.classad import ClassAd, ClassAdSyntaxError, Expr, parse
from scheduler_core.classad.syntax.strings import is_plain_name
from scheduler_core.files.pool_toml.model import ProbeConfig
from scheduler_core.scheduler.events import ProbeFinished

MAX_OUTPUT_BYTES = 64 * 1024


async def run_probe(probe: ProbeConfig, folder: Path) -> ProbeFinished:
    try:
        output = await output_of(probe.command, probe.timeout, folder)
        return ProbeFinished(probe.name, _attributes(output))
    except ValueError as error:
        return ProbeFinished(probe.name, None, str(error))


async def output_of(command: Sequence[str], timeout: float, folder: Path = Path("/")) -> str:
    """What a program prints. Raises ValueError, which says what went wrong."""
    try:
        return await _output(command, timeout, folder)
    except TimeoutError:
        raise ValueError(f"it gave no answer in {timeout:g} s") from None
    except OSError as error:
        raise ValueError(f"{command[0]} cannot be run: {error.strerror}") from None


async def _output(command: Sequence[str], timeout: float, folder: Path) -> str:
    process = Popen(
        command, stdin=DEVNULL, stdout=PIPE, stderr=DEVNULL, cwd=folder, process_group=0
    )
    try:
        async with asyncio.timeout(timeout):
            output = await _read_all(process.stdout)
            while process.poll() is None:
                await asyncio.sleep(0.01)
    finally:
        if process.returncode is None:
            with suppress(PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
    if process.returncode:
        raise ValueError(f"it ended with status {process.returncode}")
    return output.decode("utf-8-sig", "replace")


async def _read_all(pipe: IO[bytes] | None) -> bytes:
    reader = asyncio.StreamReader()
    loop = asyncio.get_running_loop()
    transport, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), pipe)
    try:
        await reader.readexactly(MAX_OUTPUT_BYTES + 1)
    except asyncio.IncompleteReadError as end:
        return end.partial
    finally:
        transport.close()
    raise ValueError(f"it printed more than {MAX_OUTPUT_BYTES:,} bytes")


def _attributes(output: str) -> ClassAd:
    """Parse `Name = expression` lines. As for STARTD_CRON, a line with a leading - ends a block."""
    attributes: dict[str, Expr] = {}
    for number, line in enumerate(output.splitlines(), 1):
        name, equals, value = (part.strip() for part in line.partition("="))
        if not line.strip() or name.startswith(("#", "-")):
            continue
        if not equals or not is_plain_name(name):
            raise ValueError(f"line {number} of its output is not Name = value")
        try:
            attributes[name] = parse(value, old_syntax=True)
        except ClassAdSyntaxError:
            raise ValueError(f"line {number} of its output has no ClassAd value") from None
    return ClassAd(attributes)
