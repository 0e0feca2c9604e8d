"""What admins type into condor_q, condor_status and condor_history gives the same here."""

import shlex

import pytest

from tests.support.cli import MIXED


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
