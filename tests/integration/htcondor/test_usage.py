"""Usage and right-sizing on real daemons, against sums of what condor_history prints."""

from collections import Counter
from pathlib import Path

import pytest

from scheduler_core.usage.report import read_usage
from scheduler_core.usage.totals import Grouping, Period
from tests.support.real_condor import NEVER_RUNS, point_at, running_pool
from tests.support.waiting import wait_until

CONFIG = "NUM_CPUS = 20\nMEMORY = 49152\nNEGOTIATOR_INTERVAL = 2\nUPDATE_INTERVAL = 2"
BUSY = "executable = /bin/dd\narguments = if=/dev/zero of=/dev/null bs=1 count=20000000\n"
FAILING = "executable = /bin/sh\narguments = \"-c 'sleep 3; exit 3'\"\nrequest_cpus = 3\n"
SLEEPING = "executable = /bin/sleep\narguments = {}\n"
OVERSIZED = SLEEPING.format(31) + "batch_name = fits\nrequest_memory = 4096\n"
FIGURES = (
    "CpusProvisioned", "RemoteWallClockTime", "LastRemoteWallClockTime", "ExitCode ?: 0",
    "JobStatus", "CumulativeRemoteUserCpu + CumulativeRemoteSysCpu", "MemoryUsage ?: 0",
    "MemoryProvisioned",
)  # fmt: skip


@pytest.fixture(scope="module")
def used_pool():
    """Jobs that were evicted, failed, were removed, never ran, and ran beside the schedd."""
    with running_pool(CONFIG) as pool:
        evicted = pool.submit(SLEEPING.format(10) + "request_cpus = 2\nbatch_name = evicted")
        removed = pool.submit(SLEEPING.format(600), user="bob")
        never = pool.submit(NEVER_RUNS, user="bob")
        pool.submit(OVERSIZED, 10, user="testuser")
        pool.submit(BUSY)
        pool.submit(FAILING, user="bob")
        pool.submit(SLEEPING.format(2) + "universe = local")

        def have_run_a_while():
            ages = pool.queue("time() - JobCurrentStartExecutingDate >= 2")
            return ages[f"{evicted}.0"] == ages[f"{removed}.0"] == "true"

        wait_until(have_run_a_while, "two jobs to run")
        pool.run("condor_vacate_job", f"{evicted}.0")
        pool.run("condor_rm", removed, never)
        wait_until(lambda: not pool.queue(), "every job to end")
        yield pool


@pytest.fixture
def condor(used_pool, monkeypatch):
    return point_at(used_pool, monkeypatch)


@pytest.fixture
def usage(condor, cli):
    def run(*words):
        ran = cli("--condor", "usage", "--json", *words)
        assert ran.status == 0, ran.err
        return ran

    return run


def sums_of(condor, owner):
    chosen = f'Owner == "{owner}" && CpusProvisioned > 0'
    sums = Counter()
    for line in condor.run("condor_history", "-constraint", chosen, "-af", *FIGURES).splitlines():
        cores, wall, last, code, status, cpu, used, given = map(float, line.split())
        kept = last if status == 4 and code == 0 else 0
        sums.update(given=cores * wall, lost=cores * (wall - kept), cpu=cpu)
        sums.update(used_mb=used * wall, given_mb=given * wall * bool(used))
    return sums


def test_totals_agree_with_condor_history(condor, usage):
    rows = {row["name"]: row for row in usage().json}
    assert {name: row["jobs"] for name, row in rows.items()} == Counter(
        condor.run("condor_history", "-af", "Owner").split()
    )
    for owner in ("alice", "bob"):
        sums, row = sums_of(condor, owner), rows[owner]
        assert sums["lost"] > 0
        expected = {
            "core_hours": sums["given"] / 3600,
            "lost_core_hours": sums["lost"] / 3600,
            "cpu_efficiency": sums["cpu"] / sums["given"],
            "memory_efficiency": sums["used_mb"] / sums["given_mb"],
        }
        assert {key: row[key] for key in expected} == pytest.approx(expected, rel=0.01)
    assert rows["alice"]["cpu_efficiency"] > 0
    whole = sum(row["core_hours"] for row in rows.values())
    for by in ("group", "batch", "machine"):
        assert sum(row["core_hours"] for row in usage("--by", by).json) == pytest.approx(whole)


def test_the_answer_is_the_same_over_ssh_and_from_a_saved_history(
    condor, usage, cli, sshd, tmp_path
):
    expected = usage().json
    sshd.on_login(condor.env)
    assert cli(*sshd.options, "usage", "--json").json == expected
    (dump := tmp_path / "dump").mkdir()
    (dump / "history").write_text(
        Path(condor.run("condor_config_val", "HISTORY").strip()).read_text()
    )
    saved = cli("--snapshot", dump, "usage", "--json").json
    assert saved == [pytest.approx(row | {"running_core_hours": None}) for row in expected]


def test_an_evicted_job_is_cut_where_its_runs_really_were(condor, usage):
    runs = condor.run("condor_history", "-epochs", "1.0", "-af", "JobCurrentStartDate").split()
    first, second = sorted(map(int, runs))
    for since in (first, second + 4):
        period = ("--since", since, "--until", since + 2)
        (row,) = usage("--by", "batch", "evicted", *period).json
        assert row["core_hours"] * 3600 == pytest.approx(4)
        assert row["lost_core_hours"] * 3600 == pytest.approx(4 if since == first else 0)


def test_it_says_when_the_history_is_too_short(condor, usage, connect):
    assert "reaches back only to" in usage("--since", "1d").err
    last = int(condor.run("condor_history", "-limit", "1", "-af", "EnteredCurrentStatus"))
    assert usage("--since", last).err == ""
    # Here the scan stops at the first record, and only the second look finds it.
    beyond = read_usage(connect(condor), Grouping.USER, Period(last + 600))
    assert (beyond.rows, beyond.sources.warnings) == ([], ())


def test_the_fix_lets_as_many_run_as_was_said_and_is_audited(condor, usage, cli):
    waiting = OVERSIZED + "arguments = 600\nrequirements = MY.Go =?= true\n"
    cluster = condor.submit(waiting, 21, user="testuser")
    other = condor.submit(waiting + "request_memory = 5000", user="testuser")
    with condor.frozen("negotiator"):
        condor.run("condor_qedit", cluster, "Go", "true")
        (row,) = usage("--by", "batch", "fits").json
        assert (row["right_memory_mb"], row["more_at_once"], row["idle_to_fix"]) == (128, 8, 21)
        assert cli("--condor", "usage", "--by", "batch", "--fix").status == 2
        assert set(usage("--by", "batch", "--fix", "--yes").outcomes.values()) == {"done"}
    requests = condor.queue("RequestMemory")
    assert (requests.pop(f"{other}.0"), set(requests.values())) == ("5000", {"128"})
    assert cli("--condor", "audit", "--json").json[0]["attribute"] == "RequestMemory"
    wait_until(lambda: list(condor.queue().values()).count("2") == 20, "20 jobs to run")
    wait_until(lambda: usage("testuser").json[0]["running_core_hours"] > 0, "their hours")
