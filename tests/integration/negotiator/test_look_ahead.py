"""`forecast` and `replay` on live daemons. `make test-forecast` measures how well they do."""

import time

import pytest

from tests.support.real_condor import NEVER_RUNS
from tests.support.waiting import wait_until

JOB = "executable = /bin/sleep\nrequest_memory = 64\nrequest_disk = 1024\nbatch_name = fits\n"


@pytest.mark.each_release
def test_a_live_pool_is_forecast_and_then_replayed(start_condor, cli):
    condor = start_condor("DB_LIMIT = 1\nCLAIM_WORKLIFE = 1200")
    began = int(time.time()) - 1
    condor.submit(f'{JOB}arguments = 4\n+Site = "here"\nrequirements = Site == "here"', 6)
    wait_until(lambda: len(condor.run("condor_history", "-af", "ProcId").split()) == 6, "history")
    never = condor.submit(NEVER_RUNS, user="bob")
    cluster = condor.submit(f"{JOB}arguments = 4\nconcurrency_limits = db", 8)
    wait_until(lambda: "2" in condor.queue().values(), "a first start")

    found = {each["job"]: each for each in cli("--condor", "forecast", "--json").json}
    hopeless, last = found[f"{never}.0"], found[f"{cluster}.7"]
    assert hopeless["start"] is None and "never" in hopeless["basis"]
    assert last["ahead"] == len(found) - 2
    assert "finished jobs of its batch" in last["basis"]

    condor.run("condor_rm", never)
    wait_until(lambda: not condor.queue(), "an empty queue", 240)
    really = int(condor.run("condor_history", f"{cluster}.7", "-af", "JobStartDate"))
    # One at a time, so it waits for seven runs. A busy machine lengthens those.
    assert last["start"]["p50"] == pytest.approx(really, abs=0.5 * (really - began))
    assert last["start"]["p50"] - found[f"{cluster}.5"]["start"]["p50"] >= 6

    report = cli("--condor", "replay", "--since", began, "--set", "DB_LIMIT=0", "--json").json
    [actual], [unchanged], [changed] = (report[e] for e in ("actual", "unchanged", "changed"))
    assert (actual["name"], actual["jobs"], unchanged["jobs"]) == ("alice", 14, 14)
    assert unchanged["p90_wait"] == pytest.approx(actual["p90_wait"], rel=0.5)
    assert (changed["jobs"], changed["not_started"]) == (6, 8)
    assert report["headline"].startswith("alice would lose")
