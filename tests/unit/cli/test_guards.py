"""Bad usage, above all what would reach more jobs, or another pool, than was meant."""

import pytest

from tests.support.cli import MIXED


@pytest.mark.parametrize(
    ("words", "problem"),
    [
        ((*MIXED, "rm", "--constraint", "A", "--constraint", "B"), "--constraint is given twice"),
        ((*MIXED, "rm", "-constraint", "A", "--constraint=B"), "join the two with && or ||"),
        ((*MIXED, "queue", "--snapshot", "other"), "--snapshot is given twice"),
        (("--schedd", "a", "rm", "1", "--schedd", "b"), "--schedd is given twice"),
        (("--condor", "--schedd", "", "rm", "1"), "--schedd is empty"),
        (("--pool=", "queue"), "--pool is empty"),
        (("--state", "", "queue"), "--state is empty"),
        ((*MIXED, "rm", "--constraint", "3", "--yes"), "true of every job"),
        ((*MIXED, "hold", "--constraint", " 3.0 ", "--dry-run"), "true of every job"),
        ((*MIXED, "rm", "--constraint", "3-5", "--yes"), "true of every job"),
        ((*MIXED, "rm", "--constraint", "(3 || 4)", "--yes"), "true of every job"),
        ((*MIXED, "rm", "--constraint", "-1", "--yes"), "true of every job"),
        ((*MIXED, "history", "--limit", "0"), "expected a whole number from 1 up, but found '0'"),
        (("wait", "--timeout", "-1.5"), "expected a number from 0 up, but found '-1.5'"),
        (("--snapshot", "/nonexistent", "queue"), "is not a folder"),
        ((*MIXED, "--demo", "queue"), "name one pool only"),
        ((*MIXED, "hold"), "name the jobs"),
        ((*MIXED, "hold", "3.x"), "is not a job"),
        ((*MIXED, "edit", "3.0", "JobStatus", "2"), "cannot be edited"),
        ((*MIXED, "queue", "--constraint", "Owner = 1"), "write == to compare"),
        (MIXED, "needs a terminal"),
    ],
)
def test_bad_usage_exits_2_with_a_sentence(cli, words, problem):
    ran = cli(*words)
    assert (ran.status, ran.out) == (2, "")
    assert problem in ran.err


def test_saying_the_same_twice_does_no_harm(cli):
    assert len(cli(*MIXED, "queue", "--json", *MIXED).json) == 14


def test_a_refused_action_on_machines_still_gives_its_results(cli):
    ran = cli(*MIXED, "drain", "a", "b", "--json")
    assert (ran.status, ran.outcomes) == (1, {"a": "denied", "b": "denied"})
    ran = cli(*MIXED, "reschedule", "--json")
    assert (ran.status, list(ran.outcomes.values())) == (1, ["denied"])


@pytest.mark.parametrize("command", ["queue", "holds"])
def test_a_pool_that_is_down_does_not_pass_for_an_empty_one(cli, tmp_path, command):
    ran = cli("--state", tmp_path, command)
    assert ran.status == 3
    assert ran.out.endswith(f"; no answer from {tmp_path}\n")
