"""The deepest inputs that docs/limits.md allows give the same answers in any host program."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from tests.support.deep_host import DEEP
from tests.support.paths import ROOT


def answers(limit, frames):
    command = [sys.executable, "-m", "tests.support.deep_host", str(limit), str(frames)]
    lines = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    return dict(line.split(": ", 1) for line in lines)


def test_a_host_with_little_stack_left_gets_the_same_answers_as_one_with_plenty():
    with ThreadPoolExecutor() as hosts:
        plenty, little = hosts.map(answers, (100_000, 1000), (0, 850))
    assert little == plenty
    assert {question.split(",")[0] for question in plenty} == {*DEEP, "macros"}
    refusals = {(question.split(",")[0], text) for question, text in plenty.items() if " " in text}
    assert refusals == {("runaway", "BudgetExceeded it nests too deeply")}
