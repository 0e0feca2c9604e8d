"""Dumps that were saved from a terminal, or joined with cat."""

import pytest

from scheduler_core.classad import ClassAd, write_ads

FORMS = ["long", "new", "json"]
TOTALS = "1 jobs; 0 completed, 0 removed, 1 idle, 0 running, 0 held, 0 suspended\n"
ASIDES = [
    "\ufeff",
    "\ufeff\n\n-- Schedd: ap : <192.0.2.1:9618?... @ 01/31/26 18:00:00\n",
    f"\nTotal for query: {TOTALS}Total for all users: {TOTALS}\n",
    TOTALS,
    "All queues are empty\n",
    "[ann@head ~]$ condor_q -long\n",
    "(base) ann@head:~/runs$ \n",
    "bash-5.2# cat jobs\n",
    "Connection to head closed.\n",
]


def listing(cluster, form):
    ad = ClassAd({"ClusterId": cluster, "JobStatus": 1, "Owner": "ann", "ProcId": 0})
    return "".join(write_ads([ad], form))


@pytest.fixture
def clusters_in(cli, tmp_path):
    def read(*pieces):
        (tmp_path / "jobs.ads").write_text("".join(pieces), "utf-8", newline="\r\n")
        (tmp_path / "slots.ads").touch()
        ran = cli("--snapshot", tmp_path, "queue", "-af", "ClusterId")
        return ran.out.split(), ran.err

    return read


@pytest.mark.parametrize("form", FORMS)
def test_asides_make_no_difference(clusters_in, form):
    for aside in ASIDES:
        pieces = aside, listing(1, form), aside, listing(2, form), aside.rstrip("\n")
        assert clusters_in(*pieces) == (["1", "2"], ""), aside


def test_an_empty_array_is_still_empty(clusters_in):
    assert clusters_in("[]\n", ASIDES[-1]) == ([], "")


@pytest.mark.parametrize("form", FORMS)
def test_a_schedd_that_did_not_answer_is_named(clusters_in, form):
    failure = "\n-- Failed to fetch ads from: <192.0.2.2:9618> : ap2\nSECMAN:2007:Failed.\n"
    found, said = clusters_in(failure, listing(1, form))
    assert found == ["1"]
    assert said.count("\n") == 1
    assert "jobs.ads:2: a schedd's jobs are missing" in said and "ap2" in said


def test_ads_that_run_together_are_reported(clusters_in):
    said = clusters_in(listing(1, "long").rstrip(), "\n", listing(2, "long"))[1]
    assert "jobs.ads:1:" in said and "is a blank line missing" in said


@pytest.mark.parametrize("stranger", ["Authorized use only.\n", f"Total for query: {TOTALS}"])
def test_text_with_no_ads_is_no_empty_queue(clusters_in, stranger):
    assert "expected ClassAds" in clusters_in(stranger)[1]


def test_a_line_that_is_in_the_way_is_quoted(clusters_in):
    assert "but found 'logout'" in clusters_in(listing(1, "json"), "logout\n")[1]
