"""`why` on dumps, from a cold start, beside `condor_q -better-analyze`."""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import CONDOR_TUI, Row, agree, measure
from tests.support.real_condor import HOME

_MAKE_POOL = Path(__file__).parents[1] / "tools" / "make-pool"
_NO_POOL = {"CONDOR_CONFIG": "/dev/null"}
# A job's id, the members of its autocluster, the slots that it accepts, and those that refuse it.
_SUMMARY_LINE = re.compile(r"^(\d+)\.\d+ +\d+/\d+ +(\d+) +(\d+) ", re.MULTILINE)


def rows(scale: float) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        size = ["--jobs", str(int(100_000 * scale)), "--slots", str(int(10_000 * scale))]
        subprocess.run([sys.executable, _MAKE_POOL, folder, *size], check=True)
        why = [*CONDOR_TUI, "--snapshot", folder, "why", "--json"]
        condor_q = [f"{HOME}/bin/condor_q", "-allusers"]
        condor_q += ["-jobads", f"{folder}/jobs.ads", "-slotads", f"{folder}/slots.ads"]

        ours, peer = measure(why), measure([*condor_q, "-better-analyze:summary"], _NO_POOL)
        counts = {
            cluster: int(accepted) - int(refusing)
            for cluster, accepted, refusing in _SUMMARY_LINE.findall(peer.output)
        }
        differing = [
            group["jobs"][0]
            for group in json.loads(ours.output)
            if {counts.get(job.partition(".")[0]) for job in group["jobs"]} != {group["matching"]}
        ]
        agree("the groups whose counts of matching slots differ", differing, [])
        yield Row("`why --json`, whole queue", "s", ours.seconds, peer.seconds, 12)
        yield Row("The same, peak memory", "MB", ours.peak_mb, peer.peak_mb, 2)

        ours, peer = (
            measure([*why, "1.0"]),
            measure([*condor_q, "-better-analyze", "1.0"], _NO_POOL),
        )
        # Its report on one job counts slots otherwise, so ours is held against its summary.
        agree(
            "the slots that match 1.0", len(json.loads(ours.output)["matching_slots"]), counts["1"]
        )
        yield Row("`why` for one job", "s", ours.seconds, peer.seconds, 2)
