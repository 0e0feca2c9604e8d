"""Measure condor-tui beside real HTCondor. It needs root, and `tools/real-condor install`."""

import argparse
from importlib import import_module
from pathlib import Path

#: The parts that `wide` stands for.
WIDE = ("wide_live", "wide_console", "wide_dumps")
PARTS = (
    "wide", "wide_jobs", "dumps", "growth", "odd", "live", "dag", "embedded", "load", "tui", "hour",
    "recorder", "recording", "rewind_console", "usage", "look_ahead",
)  # fmt: skip

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument(
    "parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS + WIDE)}; default all"
)
parser.add_argument(
    "--scale", type=float, default=1, help="a fraction of the full size, for a trial"
)
parser.add_argument(
    "--wide-pool", type=Path, metavar="DIR", help="a recent dump, in place of generated wide slots"
)
args = parser.parse_args()
if unknown := set(args.parts) - {*PARTS, *WIDE}:
    parser.error(f"there is no part {min(unknown)}")

print("| Work | Ours | HTCondor, or the base | Ratio | Target |\n|---|---|---|---|---|", flush=True)
for name in args.parts or PARTS:
    for part in WIDE if name == "wide" else [name]:
        options = [args.wide_pool] if part in WIDE else []
        for row in import_module(f"benchmarks.{part}").rows(args.scale, *options):
            print(row, flush=True)
