"""What the parts on wide slots share: their files, and a live pool that has them."""

import json
import os
import re
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby, islice
from pathlib import Path
from unittest.mock import patch

from benchmarks import wide_pool
from benchmarks.harness import CONDOR_TUI, Bounded, Measured
from benchmarks.live import QUIET_POOL
from tests.support.real_condor import RealCondor, running_pool
from tests.support.waiting import wait_until

SLOTS, DUMPED_CLUSTERS, LIVE_CLUSTERS = 10_000, 200, 40
LIVE = [*CONDOR_TUI, "--condor"]

_ADS_PER_UPDATE = 250
_HEARD = re.compile(r"^LastHeardFrom = .*\n", re.MULTILINE)


@contextmanager
def dump(scale: float, given: Path | None) -> Iterator[Path]:
    """A folder with jobs.ads and slots.ads: generated, or that share of the `given` one."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if given is None:
            wide_pool.write(folder, round(SLOTS * scale), round(DUMPED_CLUSTERS * scale))
        elif scale < 1:
            for file in "jobs.ads", "slots.ads":
                share = round(scale * sum(1 for _ in ads_in(given / file)))
                with (folder / file).open("w") as copy:
                    copy.writelines(f"{ad}\n" for ad in islice(ads_in(given / file), share))
        yield given if given and scale >= 1 else folder


def ads_in(file: Path) -> Iterator[str]:
    """One at a time, since a child's peak memory starts from its parent's."""
    with file.open() as lines:
        yield from ("".join(ad) for is_gap, ad in groupby(lines, str.isspace) if not is_gap)


@contextmanager
def live_pool() -> Iterator[RealCondor]:
    """With idle jobs, and no slots yet."""
    config = QUIET_POOL + "CLASSAD_LIFETIME = 7200\n"
    with running_pool(config) as pool, patch.dict(os.environ, pool.env):
        for index, request in enumerate(wide_pool.requests(LIVE_CLUSTERS)):
            submit(pool, request, wide_pool.JOBS_PER_CLUSTER, ("alice", "bob")[index % 2])
        yield pool


def submit(
    pool: RealCondor, request: dict[str, int], count: int = 1, user: str = "alice", more: str = ""
) -> int:
    lines = ["executable = /bin/true", "should_transfer_files = yes", more]
    lines += [f"{name} = {value}" for name, value in request.items()]
    lines += [f"+{name} = {text}" for name, text in wide_pool.JOB_ATTRIBUTES.items()]
    return pool.submit("\n".join(lines), count, user=user)


def advertise(pool: RealCondor, ads: Iterable[str]) -> int:
    """Returns how many were sent. The collector stamps only an ad that has no LastHeardFrom."""
    sent, ads = 0, iter(ads)
    while batch := list(islice(ads, _ADS_PER_UPDATE)):
        text = "\n".join(f"{_HEARD.sub('', ad)}MyCurrentTime = {time.time():.0f}\n" for ad in batch)
        pool.run("condor_advertise", "-multiple", "UPDATE_STARTD_AD", stdin=text)
        sent += len(batch)
    return sent


def fill(pool: RealCondor, folder: Path, most: int | None = None) -> int:
    sent = advertise(pool, islice(ads_in(folder / "slots.ads"), most))
    wait_until(lambda: len(pool.slots()) >= sent, "the collector to have every slot")
    return sent


def matching_slots(answer: Measured) -> list[str]:
    return list(json.loads(answer.output)["matching_slots"])


def growth(work: str, small: Measured, large: Measured, slots: int) -> Iterator[Bounded]:
    """`large` is on ten times as many slots."""
    base = f"on {slots:,} slots"
    yield Bounded(f"{work}, on ten times the slots", "s", large.seconds, small.seconds, base, 10)
    yield Bounded("The same, peak memory", "MB", large.peak_mb, small.peak_mb, base, 10)
