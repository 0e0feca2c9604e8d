"""A list of 2,000 host names, joined by ||, is real use."""

import shutil

import pytest

from scheduler_core.model import JobId, JobStatus
from tests.support.ads import any_of
from tests.support.cli import MIXED
from tests.support.embedded import ONE_MACHINE, Daemon
from tests.support.memory_pool import MemoryPool
from tests.support.paths import SNAPSHOTS
from tests.support.tui import running


def test_lint_finds_the_one_slip_in_it(cli, tmp_path):
    hosts = any_of("TARGET.Machine", "a").replace(" || ", " || \\\n")
    (tmp_path / "job.sub").write_text(f"executable = /bin/sh\nrequirements = {hosts}\nqueue")
    (tmp_path / "config").write_text(f"HOSTS = {hosts}\nSTART = ($(HOSTS)) && Cpus = 1")
    found = cli("lint", tmp_path / "job.sub", tmp_path / "config", "--json").json
    assert [(each["file"], each["line"]) for each in found if each["severity"] != "info"] == [
        (str(tmp_path / "config"), 2001)
    ]


@pytest.mark.parametrize(("last", "matches"), [("localhost", True), ("nowhere", False)])
def test_why_what_if_and_a_trace_get_to_its_end(cli, tmp_path, last, matches):
    hosts = any_of("TARGET.Machine", last)
    shutil.copy(SNAPSHOTS / "mixed/slots.ads", tmp_path)
    job = "ClusterId = 1\nProcId = 0\nJobStatus = 1\nJobUniverse = 5\nRequestCpus = 1\n"
    job += "RequestMemory = 1\nRequestDisk = 1\n"
    (tmp_path / "jobs.ads").write_text(f'{job}Owner = "ann"\nRequirements = {hosts}\n\n')
    dump = ("--snapshot", tmp_path)
    why = cli(*dump, "why", "1.0", "--json").json
    assert (bool(why["matching_slots"]), why["verdict"] == "never") == (matches, not matches)
    assert cli(*dump, "doctor").status in (0, 1)
    traced = cli(*dump, "eval", hosts, "--job", "1", "--slot", "slot1", "--trace", "--json").json
    assert (traced["value"], len(traced["trace"]["children"])) == (matches, 2000)
    tried = cli(*MIXED, "what-if", "--set", f"START={any_of('Machine', last)}", "--json").json
    assert any(user["stranded"] for user in tried["users"]) is not matches


async def test_the_debugger_counts_its_slots():
    async with running(MemoryPool.from_dump("snapshots/mixed")) as terminal:
        await terminal.go_to("4.0 bob")
        await terminal.press("d")
        await terminal.sees("[4 Debugger]", "EXPRESSION")
        await terminal.press("n")
        terminal.pilot.app.focused.insert(any_of("TARGET.Machine", "localhost"))
        await terminal.sees("true", "5 of 5", "node0001")


def test_the_scheduler_runs_it(cli, tmp_path):
    daemon = Daemon(tmp_path, f"{ONE_MACHINE}start = '{any_of('Machine', 'node1')}'")
    try:
        state = ("--state", daemon.start().state)
        wrong = f"requirements = {any_of('TARGET.Machine', 'nowhere')}"
        assert cli(*state, "submit", daemon.submit_file("true", wrong)).status == 0
        assert cli(*state, "why", "1.0", "--json").json["verdict"] == "never"
        chosen = any_of("string(ClusterId)", "1")
        assert cli(*state, "queue", "-const", chosen, "-af", "ProcId").out == "0\n"
        right = any_of("TARGET.Machine", "node1")
        assert cli(*state, "edit", "1.0", "Requirements", right).status == 0
        daemon.until(JobId(1, 0), JobStatus.COMPLETED)
    finally:
        daemon.close()
