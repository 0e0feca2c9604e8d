"""Running the admin's probes, whose output becomes slot attributes."""

import asyncio
import os
import signal
from asyncio.subprocess import DEVNULL, PIPE
from contextlib import suppress
from pathlib import Path

from scheduler_core.classad import ClassAd, ClassAdSyntaxError, Expr, parse
from scheduler_core.classad.strings import is_plain_name
from scheduler_core.files.pool_config import ProbeConfig
from scheduler_core.scheduler.events import ProbeFinished

MAX_OUTPUT_BYTES = 64 * 1024


async def run_probe(probe: ProbeConfig, folder: Path) -> ProbeFinished:
    try:
        return ProbeFinished(probe.name, _attributes(await _output(probe, folder)))
    except TimeoutError:
        problem = f"it gave no answer in {probe.timeout:g} s"
    except OSError as error:
        problem = f"{probe.command[0]} cannot be run: {error.strerror}"
    except ValueError as error:
        problem = str(error)
    return ProbeFinished(probe.name, None, problem)


async def _output(probe: ProbeConfig, folder: Path) -> str:
    process = await asyncio.create_subprocess_exec(
        *probe.command, stdin=DEVNULL, stdout=PIPE, stderr=DEVNULL, cwd=folder, process_group=0
    )
    assert process.stdout
    try:
        async with asyncio.timeout(probe.timeout):
            try:
                await process.stdout.readexactly(MAX_OUTPUT_BYTES + 1)
                raise ValueError(f"it printed more than {MAX_OUTPUT_BYTES:,} bytes")
            except asyncio.IncompleteReadError as end:
                output = end.partial
            if status := await process.wait():
                raise ValueError(f"it ended with status {status}")
            return output.decode("utf-8-sig", "replace")
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)


def _attributes(output: str) -> ClassAd:
    """Lines of `Name = expression`. As for STARTD_CRON, a line that begins with - ends a block."""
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
