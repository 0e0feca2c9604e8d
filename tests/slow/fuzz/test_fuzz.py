"""A short run of the fuzzer. tools/fuzz is the long one."""

from itertools import islice

import pytest

from tests.slow.fuzz.fuzzer import Hang, Target, damaged_inputs, is_accepted
from tests.slow.fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_damaged_input_is_read_or_refused(tmp_path, name):
    target = TARGETS[name]
    assert any(is_accepted(target, text, tmp_path) for text in target.samples())
    for text in islice(damaged_inputs(target, seed=1), target.rounds):
        is_accepted(target, text, tmp_path)


@pytest.mark.parametrize("start", ["", "arguments = ", "environment = ", "queue ", "use POLICY : "])
@pytest.mark.parametrize("run", ["$(", "$(a:", "(", " ", "a", "'", "\\\n"])
def test_long_runs_of_one_thing_end(tmp_path, start, run):
    text = f"executable = /bin/sh\n{start}{run * 30_000}!{')' * 30_000}\nqueue"
    assert False in {is_accepted(TARGETS[name], text, tmp_path) for name in ("submit", "config")}


def test_a_hang_is_caught(tmp_path):
    endless = Target(lambda *_: any(False for _ in iter(int, 1)), (Exception,), list)
    with pytest.raises(Hang):
        is_accepted(endless, "", tmp_path, seconds=0.05)
