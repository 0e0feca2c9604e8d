"""Past each limit of docs/limits.md, a refusal that names it, in little memory and time."""

import os
import resource
import subprocess
import sys

import pytest

from tests.support.paths import SNAPSHOTS

MOST_MEMORY = 1024**3
MOST_CPU_SECONDS = 30
JOB = "executable = /bin/sh\n"
LINT, SUBMIT = "lint file", "--state state submit file --dry-run"
AD, POOL = "eval A --my file", "--state state --daemon --config file"
SETTINGS = "condor-tui/settings.toml"


def doubling(line, times=40):
    return "".join(line.format(this=f"a{n + 1}", last=f"a{n}") for n in range(times))


def includes_that_double():
    files = {f"i{n}": f"include : i{n + 1}\n" * 2 for n in range(19)}
    return files | {"i19": "", "file": "include : i0\n"}


CASES = {
    "brackets": (AD, lambda: "A = " + "(" * 5000 + "1" + ")" * 5000, "nest"),
    "ads in ads": (AD, lambda: "[A = " * 5000 + "1" + "]" * 5000, "nest"),
    "json": (AD, lambda: '[{"A": ' + "[" * 200_000 + "]" * 200_000 + "}]", "too deeply"),
    "expression": (AD, lambda: "A = " + "b+" * 2_000_000 + "1", "1,000,000"),
    "string": (
        AD,
        lambda: 'A = a40\na0 = "xx"\n' + doubling("{this} = strcat({last}, {last})\n"),
        "budget",
    ),
    "steps": (AD, lambda: "A = a40\na0 = 1\n" + doubling("{this} = {last} + {last}\n"), "steps"),
    "pattern": (AD, lambda: 'A = regexp("^(a|aa|a?)+$", "' + "a" * 80 + '!")', "too long"),
    "endless ads": ("eval 1 --my /dev/zero", str, "UTF-8"),
    "endless submit file": ("lint /dev/zero", str, "100,000,000 bytes"),
    "endless items": (SUBMIT, lambda: JOB + "queue x from /dev/zero", "100,000,000 bytes"),
    "endless pool.toml": ("--state state --daemon --config /dev/zero", str, "4,194,304"),
    "endless batch": ("eval --batch", str, "20,000,000 bytes"),
    "macros": (SUBMIT, lambda: JOB + "a0 = x\n" + doubling("{this} = $({last})$({last})\n")
               + "arguments = $(a40)\nqueue", "50,000"),
    "a macro of itself": (LINT, lambda: "A = xx\n" + "A = $(A)$(A)\n" * 40, "1,000,000"),
    "includes": (LINT, includes_that_double, "1,000 in all"),
    "count": (SUBMIT, lambda: JOB + "queue 10000000000", "1,000,000"),
    "count of items": (SUBMIT, lambda: JOB + "queue 600000 x in a b", "1,000,000"),
    "counts together": (SUBMIT, lambda: JOB + "queue 2\nqueue 999999", "1,000,000"),
    "item lines": (
        SUBMIT, lambda: {"file": JOB + "queue x from list", "list": "ab\n" * 20_000_000}, "lines",
    ),
    "item words": (
        SUBMIT, lambda: JOB + "queue x in (\n" + ("ab " * 1000 + "\n") * 20_000 + ")", "2,000,000",
    ),
    "toml arrays": (POOL, lambda: "a = " + "[" * 100_000, "nests too deeply"),
    "toml keys": (POOL, lambda: "a." * 100_000 + "a = 1", "dotted parts"),
    "settings keys": ("profile", lambda: {SETTINGS: "a." * 100_000 + "a = 1"}, "dotted parts"),
    "slots": (POOL, lambda: '[[machine]]\nname = "a"\ngpus = 1000000000', "1,024"),
    "constraint": (
        f"--snapshot {SNAPSHOTS / 'mixed'} queue --constraint " + "!" * 50_000 + "a", str, "nest",
    ),
}  # fmt: skip


def confine():
    resource.setrlimit(resource.RLIMIT_AS, (MOST_MEMORY, MOST_MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_CPU_SECONDS, MOST_CPU_SECONDS))


@pytest.mark.parametrize("case", CASES)
def test_input_past_a_limit_is_refused(tmp_path, case):
    line, make, cause = CASES[case]
    files = made if isinstance(made := make(), dict) else {"file": made}
    (tmp_path / SETTINGS).parent.mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with open("/dev/zero") as endless:
        done = subprocess.run(
            [sys.executable, "-m", "condor_tui", *line.split()],
            stdin=endless,
            capture_output=True,
            text=True,
            cwd=tmp_path,
            env=os.environ | {"XDG_CONFIG_HOME": str(tmp_path)},
            preexec_fn=confine,
        )
    for name in files:
        (tmp_path / name).unlink()
    said = done.stderr + done.stdout
    assert len(said) < 2000
    assert cause in said and "Traceback" not in said
    assert done.returncode or "warning" in said
