"""Each sample pool shows what it says that it shows, and leaves nothing behind."""

import os
import signal
import subprocess
import sys
from collections import Counter
from importlib.metadata import version
from pathlib import Path

import psutil
import pytest

from condor_tui.sources.local_daemon import open_sample, sample_names
from scheduler_core.classad import parse
from scheduler_core.model import Edit, JobStatus, SetPriority
from scheduler_core.pools import BadRequest
from tests.support.embedded import is_alive
from tests.support.waiting import wait_until

OWNER = """
from condor_tui.sources.local_daemon import open_sample
with open_sample("dead-node") as pool:
    print(pool.daemon_pid(), pool.state_dir.parent, flush=True)
    input()
"""


def having(pool, constraint):
    return pool.jobs(constraint=parse(constraint)).jobs


def test_an_unknown_sample_names_the_known_ones():
    with pytest.raises(BadRequest, match=", ".join(sample_names())):
        open_sample("../themes")


def test_an_embedded_pool_lists_its_one_daemon_and_its_log_but_cannot_restart_it(cli):
    with open_sample("dead-node") as pool:
        source = ("--state", pool.state_dir)
        (daemon,) = cli(*source, "daemons", "--json").json
        assert (daemon["kind"], daemon["healthy"]) == ("schedd", True)
        assert daemon["version"] == version("condor-tui") and 0 <= daemon["uptime"] < 600
        assert "INFO serving" in cli(*source, "log", "schedd").out
        refused = cli(*source, "restart", daemon["name"], "--kind", "schedd", "--json")
        assert refused.outcomes == {daemon["name"]: "denied"}


@pytest.mark.parametrize("victim", ["nobody", "owner", "daemon", "keeper"])
def test_a_throw_away_pool_leaves_no_process_and_no_folder(victim):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", OWNER], **pipes) as owner:
        daemon, folder = owner.stdout.readline().strip().split(maxsplit=1)
        keeper = psutil.Process(int(daemon)).parent()

        def with_jobs():
            tree = keeper.children(recursive=True)
            return [each.name() for each in tree].count("sleep") == 3 and [keeper, *tree]

        everything = wait_until(with_jobs, "the jobs to run")
        if victim == "nobody":
            owner.communicate("\n")
        else:
            pids = {"owner": owner.pid, "daemon": int(daemon), "keeper": keeper.pid}
            os.kill(pids[victim], signal.SIGKILL)
        wait_until(
            lambda: not any(is_alive(each.pid) for each in everything), "every process to end"
        )
        assert not Path(folder).exists()
        owner.kill()


def test_the_demo_has_running_waiting_and_held_jobs():
    with open_sample("demo") as pool:
        assert {job.owner for job in pool.snapshot().jobs} == {"alice", "bob", "carol", "dave"}
        wait_until(lambda: len(having(pool, "JobStatus == 2")) > 5, "jobs to run")
        for code in (12, 34):
            wait_until(lambda code=code: having(pool, f"HoldReasonCode == {code}"), f"hold {code}")
        assert len(having(pool, 'JobStatus == 1 && JobBatchName == "fit-curves"')) == 6


def test_hung_database_jobs_are_held_kept_waiting_and_then_finish():
    with open_sample("hung-database") as pool:
        wait_until(lambda: having(pool, "JobStatus == 5 && HoldReasonSubCode == 12345"), "a hold")
        wait_until(lambda: having(pool, "JobStatus == 1 && LastHoldReasonSubCode == 12345"))
        assert pool.snapshot().slots[0].ad.value("DatabaseAvailable") is False
        (pool.state_dir.parent / "files/query").write_text(
            "#!/bin/sh\n./check-database | grep true"
        )
        os.utime(pool.state_dir.parent / "files/crashed", (0, 0))
        wait_until(lambda: len(pool.history().jobs) == 3, "the jobs to finish")
        ends = {
            (job.ad.value("ExitCode"), job.ad.value("NumJobStarts")) for job in pool.history().jobs
        }
        assert ends == {(0, 2)}


def test_dynamic_slots_return_whatever_start_says():
    with open_sample("partitionable") as pool:
        wait_until(lambda: len(pool.history().jobs) == 7, "testuser's jobs to finish")
        wait_until(lambda: len(pool.snapshot().slots) == 1, "the dynamic slots to return")
        [slot] = pool.snapshot().slots
        assert (slot.ad.value("Cpus"), slot.ad.value("Memory")) == (8, 16 * 1024)
        assert [(job.owner, job.status) for job in pool.jobs().jobs] == [("guest", JobStatus.IDLE)]


def test_the_night_is_shared_by_the_admins_rule_despite_every_trick():
    with open_sample("night-shares") as pool:
        cheats = [job.id for job in having(pool, 'Owner == "mallory"')]
        pool.act(SetPriority(2**31 - 1), cheats)
        for name, value in (("AccountingGroup", '"physics.alice"'), ("AcctGroup", '"physics"')):
            pool.act(Edit(name, parse(value)), cheats)
        wait_until(lambda: len(having(pool, "JobStatus == 2")) == 14, "the machines to fill")
        running = having(pool, "JobStatus == 2")
        assert Counter(job.owner for job in running) == {"alice": 8, "bob": 4, "mallory": 2}
        assert min(job.ad.integer("JobCurrentStartDate") % 86_400 for job in running) >= 18 * 3600


def test_the_dead_nodes_jobs_move():
    with open_sample("dead-node") as pool:
        assert all("WorkerPid" in slot.ad for slot in pool.snapshot().slots)
        wait_until(lambda: len(having(pool, "JobStatus == 2 && NumJobStarts == 2")) == 2, "a move")
        assert {job.ad.string("RemoteHost").partition("@")[2] for job in pool.jobs().jobs} == {
            "node2"
        }


def test_the_nightly_job_runs_at_two_and_waits_for_the_next_night():
    with open_sample("nightly-cron") as pool:
        [job] = wait_until(lambda: having(pool, "JobStatus == 1 && NumJobCompletions == 1"))
        began, due = job.ad.integer("JobCurrentStartExecutingDate"), job.ad.integer("DeferralTime")
        assert due % 86_400 == 2 * 3600
        assert 0 <= began - (due - 86_400) < 600
        assert "is ready" in (pool.state_dir.parent / "files/nightly.out").read_text()
