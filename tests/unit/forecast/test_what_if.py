import pytest

from scheduler_core.forecast.what_if import what_if
from tests.support.ads import analysis, job
from tests.support.paths import SNAPSHOTS

JOBS = [
    job(cluster=1),
    job(extra='Owner = "bob"; RequestMemory = 9000', cluster=2),
    job(extra='Owner = "bob"; JobStatus = 5; HoldReasonCode = 34', cluster=3),
    job(extra="JobStatus = 5; HoldReasonCode = 1", cluster=4),
    job(extra="JobStatus = 2; MemoryUsage = 4000; PeriodicHold = true", cluster=5),
]
SLOTS = ['Start = TARGET.Owner == "amy"; Fast = true', "Cpus = 0"]


def changes(**settings):
    forecast = what_if(analysis(JOBS, SLOTS), settings)
    return {each.job.id.cluster: tuple(map(str, each.changes)) for each in forecast.impacts}


def test_a_new_start_shows_who_gains_and_loses_even_on_a_full_machine():
    assert changes(START='TARGET.Owner == "bob"') == {1: ("stranded", "loses"), 2: ("gains",)}
    assert changes(START="$(START) && TARGET.RequestMemory < 4096") == {2: ("stranded", "loses")}
    assert changes(START="$(START)") == {}


def test_a_new_requirements_applies_to_each_idle_job():
    assert changes(Requirements="$(Requirements) && Fast") == {
        1: ("loses",),
        2: ("stranded", "loses"),
    }


def test_system_policy_follows_htcondors_rules():
    assert changes(SYSTEM_PERIODIC_HOLD="MemoryUsage > RequestMemory") == {5: ("held",)}
    assert changes(SYSTEM_PERIODIC_RELEASE="true") == {3: ("released",)}
    assert changes(system_periodic_remove="JobStatus == 5") == {3: ("removed",), 4: ("removed",)}


@pytest.mark.parametrize("setting", ["START=1 +", "Nonsense=1", "START", "START=$(Other)"])
def test_a_bad_setting_is_bad_input(cli, setting):
    assert cli("--snapshot", SNAPSHOTS / "mixed", "what-if", "--set", setting).status == 2


def test_the_command_reports_by_user(cli):
    ran = cli("--snapshot", SNAPSHOTS / "stuck-owner", "what-if", "--set", "START=true", "--json")
    assert {each["user"]: each["gains"] for each in ran.json["users"]} == {
        "alice": ["3.0"],
        "bob": ["4.0"],
    }
