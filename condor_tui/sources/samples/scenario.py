"""A sample's daemon, with what its sample.toml asks for: owners, a time of day, a frozen node.

This runs inside the daemon. No request on the socket can do any of it.
"""

import asyncio
import json
import os
import shutil
import signal
import subprocess
import sys
import tomllib
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime, time, tzinfo
from functools import partial
from pathlib import Path

from condor_tui.common.log_setup import start_log
from scheduler_core.backends.local.processes import signal_on_parents_death
from scheduler_core.backends.local.scratch import remove_scratch
from scheduler_core.daemon.host import local_zone
from scheduler_core.daemon.service import Service, running
from scheduler_core.files.pool_toml.file import load_pool_config
from scheduler_core.files.submit.description import Submitter
from scheduler_core.files.submit.make_jobs import expand_submit
from scheduler_core.model import JobRef
from scheduler_core.pools.embedded.pool import LOG_NAME
from scheduler_core.scheduler.events import Caller, ReserveCluster
from scheduler_core.wire.messages import write_submit

_REPEAT_POLL_SECONDS = 2


def run_sample(sample: Path, folder: Path) -> None:
    """Serve the sample, and report how the start went in one line of JSON on stdout."""
    try:
        asyncio.run(_serve(sample, folder))
    except Exception as error:
        print(json.dumps({"problem": str(error) or repr(error)}), flush=True)
    else:
        remove_scratch(str(folder))


async def _serve(sample: Path, folder: Path) -> None:
    files, state = _copy(sample, folder / "files"), folder / "state"
    state.mkdir(0o700)
    start_log(state / LOG_NAME)
    script = tomllib.loads((files / "sample.toml").read_text(encoding="utf-8"))
    macros = _start_fake_ec2(**script["pretend_ec2"]) if "pretend_ec2" in script else []
    zone = load_pool_config(files / "pool.toml").zone or local_zone()
    shift = _shift_to(script["time_of_day"], zone) if "time_of_day" in script else 0
    async with running(state, files / "pool.toml", clock_shift=shift) as service:
        _stop_with_supervisor(service)
        if has_night := script.get("night", False):
            _record_night_on_request(service, files, state)
        for entry in script.get("submit", []):
            submit = partial(_submit, service, files / entry["file"], entry["owner"], macros)
            cluster = await submit()
            if entry.get("repeat"):
                service.in_background(_repeat(service, submit, cluster))
        for entry in script.get("freeze", []):
            service.in_background(_freeze(service, **entry))
        print(json.dumps({"state": str(state), "has_night": has_night}), flush=True)
        await service.until_stopped()


def _copy(sample: Path, files: Path) -> Path:
    # Installed files may be read-only, and may have lost their execute bits.
    files.mkdir()
    for source in sample.iterdir():
        shutil.copyfile(source, files / source.name)
        if source.read_bytes().startswith(b"#!"):
            (files / source.name).chmod(0o755)
    return files


def _start_fake_ec2(lifetime: float) -> list[str]:
    """Start the fake EC2 service. Returns the macro by which submit files find it."""
    os.environ.update(AWS_EC2_METADATA_DISABLED="true", no_proxy="127.0.0.1")
    command = [sys.executable, "-P", "-m", "condor_tui.sources.samples.fake_ec2", str(lifetime)]
    server = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
    assert server.stdout
    if not (url := server.stdout.readline().strip()):
        raise RuntimeError("it needs moto; install that with: pip install 'moto[ec2,server]'")
    return [f"endpoint={url}"]


def _shift_to(time_of_day: time, zone: tzinfo) -> float:
    now = datetime.now(zone)
    return datetime.combine(now.date(), time_of_day, zone).timestamp() - now.timestamp()


def _stop_with_supervisor(service: Service) -> None:
    def stop() -> None:
        service.in_background(service.stop(kill_jobs=True))

    asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, stop)
    signal_on_parents_death(signal.SIGUSR1)


def _record_night_on_request(service: Service, files: Path, state: Path) -> None:
    """That takes a while, so it is done only for who needs it, and in a process of its own."""

    async def record() -> None:
        module, began = "condor_tui.sources.samples.night", str(int(service.main_loop.started))
        process = await asyncio.create_subprocess_exec(
            sys.executable, "-P", "-m", module, files, state, began, stderr=subprocess.PIPE
        )
        _, errors = await process.communicate()
        problem = errors.decode(errors="replace").strip().rpartition("\n")[2] or "it was stopped"
        print(json.dumps({"problem": problem} if process.returncode else {}), flush=True)

    loop = asyncio.get_running_loop()
    loop.add_signal_handler(signal.SIGUSR2, lambda: service.in_background(record()))


async def _submit(service: Service, file: Path, owner: str, macros: list[str]) -> int:
    caller = Caller(owner, os.getuid())
    cluster = await service.main_loop.ask(ReserveCluster(caller))
    assert isinstance(cluster, int)
    now = int(service.main_loop.now().wall)
    submitter = Submitter(directory=file.parent, environment={}, now=now, name=owner)
    expanded = expand_submit(file, macros, submitter=submitter, next_cluster=lambda: cluster)
    await service.requests.submit(caller, write_submit(expanded.clusters()))
    return cluster


async def _repeat(service: Service, submit: Callable[[], Awaitable[int]], cluster: int) -> None:
    """Submit again whenever the jobs have all left the queue."""
    caller = Caller("", os.getuid())
    while True:
        await asyncio.sleep(_REPEAT_POLL_SECONDS)
        if not any(service.main_loop.scheduler.jobs(caller, [JobRef(cluster)])):
            cluster = await submit()


async def _freeze(service: Service, machine: str, after: float, every: float) -> None:
    await asyncio.sleep(after)
    while True:
        with suppress(KeyError, ProcessLookupError):
            os.kill(service.local.workers.pid(machine), signal.SIGSTOP)
        await asyncio.sleep(every)
