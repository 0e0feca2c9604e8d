"""What admins type into condor_q, condor_status and condor_history gives the same here."""

import shlex

import pytest

from tests.support.cli import SNAPSHOTS
from tests.support.real_condor import NEVER_RUNS
from tests.support.waiting import wait_until

MIXED = ("--snapshot", SNAPSHOTS / "mixed")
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


def test_owners_states_and_a_limit_narrow_a_dump(cli):
    jobs = cli(*MIXED, "queue", "--json").json
    owner = jobs[0]["Owner"]
    idle = [job for job in jobs if job["Owner"] == owner and job["JobStatus"] == 1]
    assert 1 < len(idle) < len(jobs)
    assert cli(*MIXED, "queue", "-idle", owner, "-json").json == idle
    assert cli(*MIXED, "queue", owner, "-idle", "-lim", "1", "-json").json == idle[:1]
    assert cli(*MIXED, "queue", "-limit", "2").out.endswith("; 2 shown\n")
    assert cli(*MIXED, "slots", "nowhere", "-json").json == []


def test_options_may_stand_among_the_other_words(cli):
    ran = cli(*MIXED, "rm", "3.0", "--dry-run", "--json", "--", "4.0")
    assert list(ran.outcomes) == ["3.0", "4.0"]
    assert cli(*MIXED, "profile", "save", "--default", "night").status == 0
    assert [each["name"] for each in cli("profile", "--json").json] == ["night"]
    assert "arguments: day" in cli(*MIXED, "profile", "save", "--default", "night", "day").err


def test_an_expression_may_look_like_a_flag(cli):
    assert cli("eval", "-l").out == "undefined\n"
    assert cli(*MIXED, "queue", "-const", "-JobPrio > 9", "-json").json == []
    assert cli(*MIXED, "queue", "--constraint=-idle", "-json").json == []
    assert cli(*MIXED, "queue", "3.0", "-af", "-1", "ProcId", "-limit", "1").out == "-1 0\n"
    assert cli("eval", "-help").out.startswith("usage:")


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("rm -all", "unrecognized arguments: -all"),
        ("rm -const A -c B", "--constraint is given twice"),
        ("rm 1 -name ''", "--schedd is empty"),
        ("rm -const -y", "--constraint is empty"),
        ("queue -const -json", "--constraint is empty"),
        ("hold 3.0 -reason -json", "-reason: expected one argument"),
        ("queue -wide", "unrecognized arguments: -wide"),
        ("queue -af Owner -bogus", "unrecognized arguments: -bogus"),
        ("queue -af", "-af needs attributes"),
        ("queue -af:hz Owner", "no modifier 'z'"),
        ("queue -af Owner -json", "use --attributes"),
        ("queue -hold -run", "not allowed with"),
        ("queue 12.x", "is not a job"),
        ("-json queue", "a command's own options go after it"),
        ("condor_status", "did you mean slots?"),
    ],
)
def test_what_we_lack_is_refused_by_name(cli, line, problem):
    ran = cli(*MIXED, *shlex.split(line))
    assert (ran.status, ran.out) == (2, "")
    assert problem in ran.err
