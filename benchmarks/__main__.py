"""Measure condor-tui beside real HTCondor. It needs root, and `tools/real-condor install`."""

import argparse
from importlib import import_module

PARTS = ("dumps", "growth", "odd", "live", "embedded", "load", "tui", "hour")

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; default all")
parser.add_argument(
    "--scale", type=float, default=1, help="a fraction of the full size, for a trial"
)
args = parser.parse_args()
if unknown := set(args.parts) - set(PARTS):
    parser.error(f"there is no part {min(unknown)}")

print("| Work | Ours | HTCondor, or the base | Ratio | Target |\n|---|---|---|---|---|", flush=True)
for part in args.parts or PARTS:
    for row in import_module(f"benchmarks.{part}").rows(args.scale):
        print(row, flush=True)
