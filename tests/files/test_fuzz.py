"""No file gives a traceback. For a long run, set FUZZ_ROUNDS."""

import contextlib
import os
import random

import pytest

from scheduler_core.files.config import read_config
from scheduler_core.files.kinds import is_submit_file
from scheduler_core.files.source import FileError
from scheduler_core.files.submit import Submitter, expand_submit, inspect_submit
from tests.files.test_config import FILES
from tests.files.test_submit_against_condor import ACCEPTED, REJECTED

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "400"))
SPLINTERS = (
    "$(", ")", "$INT(", "$REAL(", "$Fpq(", "$CHOICE(", "$EVAL(", ",%", "%s", "$(a)", ":", "=", "@=",
    '"', "'", "\\", "\n", ",", "[", "]", "-", "+", "*", "1e999", "9" * 30, "9" * 5000, "²", "İ",
    "\udcff", "\x1f", "if ", "queue ", "use POLICY:", "my.", " in ", "{1}", "real(\"nan\")",
    "x" * 300,
)  # fmt: skip


def read_in_every_way(path):
    readers = (
        lambda: expand_submit(path, submitter=Submitter(path.parent, {})),
        lambda: inspect_submit(path),
        lambda: read_config(path).settings(),
        lambda: is_submit_file(path),
    )
    refusals = 0
    for reader in readers:
        refusals += 1
        with contextlib.suppress(FileError):
            reader()
            refusals -= 1
    return refusals


def test_damaged_files_are_read_or_refused(tmp_path):
    rng = random.Random(4)
    # Without these, damage cannot make a file name a command to run.
    samples = [s for s in (*ACCEPTED, *REJECTED, *FILES) if "|" not in s and "command" not in s]
    path, refusals = tmp_path / "file", set()
    for _ in range(ROUNDS):
        text = rng.choice(samples)
        for _ in range(rng.randint(1, 3)):
            at = rng.randint(0, len(text))
            text = text[:at] + rng.choice(SPLINTERS) + text[at + rng.randrange(3) :]
        path.write_text(f"executable = /bin/sh\n{text}\nqueue", errors="surrogateescape")
        refusals.add(read_in_every_way(path))
    assert len(refusals) > 1


@pytest.mark.parametrize("start", ["", "arguments = ", "environment = ", "queue ", "use POLICY : "])
@pytest.mark.parametrize("run", ["$(", "$(a:", "(", " ", "a", "'", "\\\n"])
def test_long_runs_of_one_thing_end(tmp_path, start, run):
    path = tmp_path / "file"
    path.write_text(f"executable = /bin/sh\n{start}{run * 30_000}!{')' * 30_000}\nqueue")
    assert read_in_every_way(path) > 0
