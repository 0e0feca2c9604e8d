"""The deepest inputs that docs/limits.md allows give the same answers in any host program."""

import subprocess
import sys

import pytest

from tests.support.deep_host import DEEP
from tests.support.paths import ROOT


def answers(limit, frames, name):
    command = [sys.executable, "-m", "tests.support.deep_host", str(limit), str(frames), name]
    return subprocess.check_output(command, cwd=ROOT, text=True).splitlines()


@pytest.mark.parametrize("name", DEEP)
def test_a_host_with_little_stack_left_gets_the_same_answers_as_one_with_plenty(name):
    plenty = answers(100_000, 0, name)
    assert answers(1000, 850, name) == plenty
    refusals = {line.split(": ")[1] for line in plenty if " " in line.split(": ")[1]}
    assert refusals == ({"BudgetExceeded it nests too deeply"} if name == "runaway" else set())
