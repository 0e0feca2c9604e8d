"""The command line, beside HTCondor's own tools."""

import shlex

import pytest

from tests.support.ads import any_of
from tests.support.real_condor import NEVER_RUNS
from tests.support.waiting import wait_until

ODD_JOB = (
    NEVER_RUNS
    + r"""
+Third = 1.0 / 3
+Big = 1e20
+Small = 1e-7
+List = {1, "a\"b", 2.5, {}}
+Record = [bb = 1; a = "x"; c = a + 1]
+Text = "a\"b\c é"
+Empty = ""
+Grows = $(Process) * $(Process) * 100000
+Word = ifThenElse(ProcId == 1, "a longer word", ProcId == 2)
+Tangle = -x + !y + (z ?: 3) ? (a is b) : a[1].c =!= strcat("a", 1.5)
+When = absTime("2026-01-01T00:00:00+01:00")
"""
)


VALUES = "Third Big Small List Record Text Empty Tangle When Nope Nope+1 1/0 'relTime(90)'"


FEW = "Owner Grows Nope Word Third Text ProcId==0"


def test_the_queue_is_printed_byte_for_byte_as_condor_q_prints_it(condor, cli):
    first = condor.submit(ODD_JOB, 3)
    second = condor.submit(NEVER_RUNS + "hold = true", 2, user="bob")
    layouts = ("h", "jh", "j", "jl", "lh", "jlh", "lrng", "g", ",h", "th", "jn", "hr", "hV", "gt")
    lines = [
        *(f"{first}.1 -af{modifiers} {VALUES}" for modifiers in ("", ":r", ":V")),
        *(f"-af:{modifiers} {FEW}" for modifiers in layouts),
        "-allusers -nobatch -autoformat:j Owner RequestMemory -af:lr Requirements",
        "-hold -af HoldReasonCode",
        "-idle -const 'ProcId > 0' -af:j JobStatus",
        "-run -af:h Owner",
        f"BOB {first}.2 -af:j Owner",
        f"{second} -l -attributes Owner,Nope,Cmd",
    ]
    for words in map(shlex.split, lines):
        stock = condor.run("condor_q", "-allusers", *words)
        assert cli("--condor", "queue", *words).out == stock, words


def test_slots_and_history_are_printed_as_their_tools_print_them(condor, cli):
    words = ["slot1@localhost", "-af:jh", "Name", "TotalCpus", "Nope"]
    assert cli("--condor", "slots", *words).out == condor.run("condor_status", *words)
    cluster = condor.submit(user="bob")
    condor.run("condor_rm", cluster)
    words = ["bob", "-const", f"ClusterId == {cluster}", "-limit", "1", "-af:j", "Owner", "Cmd"]
    stock = wait_until(lambda: condor.run("condor_history", *words), "the job's history")
    assert cli("--condor", "history", *words).out == stock


@pytest.mark.each_release
def test_htcondor_takes_it_as_a_constraint_and_an_edit(condor, cli):
    cluster = condor.submit()
    chosen = any_of("Owner", "alice")
    assert cli("--condor", "queue", "-const", chosen, "-af", "ClusterId").out == f"{cluster}\n"
    assert cli("--condor", "edit", cluster, "Wanted", chosen).status == 0
    assert cli("--condor", "queue", "-af", "Wanted").out == "true\n"
    assert condor.queue("Wanted") == {f"{cluster}.0": "true"}
    again = cli("--condor", "edit", cluster, "Wanted", chosen, "--json")
    assert again.outcomes == {f"{cluster}.0": "unchanged"}
    held = cli("--condor", "hold", "-const", chosen, "--yes", "--json")
    assert held.outcomes == {f"{cluster}.0": "done"}
