from pathlib import Path

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
DATA = ROOT / "tests" / "data"
SNAPSHOTS = DATA / "snapshots"
MAKE_POOL = ROOT / "tools" / "make-pool"
FORMAT_1 = DATA / "released" / "format-1"
