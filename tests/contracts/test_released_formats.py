"""What a release stored must open, whole, in every later one. Never change these files."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from condor_tui.settings.debugger_history import load_expressions
from condor_tui.settings.file import load_settings
from condor_tui.settings.model import settings_path, state_folder
from scheduler_core.classad import load_ads
from scheduler_core.files.pool_toml.file import load_pool_config
from scheduler_core.model import JobId, JobStatus
from scheduler_core.watchdog.config import load_config
from scheduler_core.watchdog.state_file import StateFile
from tests.support.embedded import start_daemon

__all__ = ["start_daemon"]

FORMAT_1 = Path(__file__).parent / "data" / "released" / "format-1"
NOT_STORED = ("ServerTime", "GlobalJobId", "WaitCode", "WaitReason", "WaitUntil", "DeferralTime")


def saved_jobs(name):
    ads = load_ads(FORMAT_1 / name).ads
    return {JobId(ad.integer("ClusterId"), ad.integer("ProcId")): ad for ad in ads}


def lost(saved, ad):
    return {name for name in saved.without(*NOT_STORED) if ad.get(name) != saved[name]}


def test_a_queue_whose_daemon_was_killed(start_daemon, tmp_path):
    state = tmp_path / "state"
    state.mkdir(0o700)
    with closing(sqlite3.connect(state / "queue.db")) as database:
        database.executescript((FORMAT_1 / "queue.sql").read_text())
    daemon = start_daemon()

    queued, finished = saved_jobs("jobs.ads"), saved_jobs("history.ads")
    was_running = JobId(2, 0)
    assert daemon.until(was_running, JobStatus.IDLE).integer("NumJobStarts") == 1
    assert daemon.pool.jobs().job_by_id.keys() == queued.keys()
    del queued[was_running]
    for job_id, ad in (queued | finished).items():
        assert not lost(ad, daemon.job(job_id).ad)
    assert [machine.is_draining for machine in daemon.pool.snapshot().machines] == [True]
    assert daemon.submit("true") == JobId(5, 0)


def test_pool_toml():
    config = load_pool_config(FORMAT_1 / "pool.toml")
    assert [(each.name, each.cpus) for each in config.machines.values()] == [("node1", 32)]
    assert config.routes["cluster"].max_in_flight == 200
    assert config.limits == {"matlab": 4, "ec2": 5}


def test_settings_toml():
    settings_path().parent.mkdir(parents=True)
    shutil.copy(FORMAT_1 / "settings.toml", settings_path())
    settings = load_settings()
    assert settings.marks(settings.profile("prod")) == ["PRODUCTION", "default"]
    assert settings.keys == {"job.hold": ("H",), "list.filter": ("/", "F4")}
    preferences = settings.preferences_of("prod")
    assert preferences.columns["queue"] == ("OWNER", "STATUS", "MEMORY", "SPARE", "COMMAND")
    assert preferences.expressions == {"queue": {"SPARE": "RequestMemory - MemoryUsage"}}
    assert preferences.filters["slots"] == {"big": "Memory > 65536"}


def test_the_audit_trail(cli):
    state_folder().mkdir(parents=True)
    shutil.copy(FORMAT_1 / "audit.jsonl", state_folder())
    ran = cli("audit", "--json")
    assert [each["action"] for each in ran.json] == [
        "edit", "priority", "hold", "submit", "submit", "drain", "submit", "submit",
    ]  # fmt: skip
    edit = ran.json[0]["items"][0]
    assert (edit["old"], edit["new"], edit["outcome"], ran.err) == ("2048", "1024 * 3", "done", "")


def test_the_watchdogs_rules_and_memory(tmp_path):
    config = load_config(FORMAT_1 / "watchdog.toml")
    assert config.rules == ["move_off_silent", "hold_hung", "release"]
    with closing(StateFile(Path(shutil.copy(FORMAT_1 / "watchdog.json", tmp_path)))) as state:
        memory = state.load()
    [job] = memory.jobs.values()
    assert (job.releases, list(job.exclusions), len(memory.actions)) == (2, ["node3"], 1)
    assert [problem.rule for problem in memory.problems] == ["silent-node"]


def test_the_debuggers_history():
    state_folder().mkdir(parents=True)
    shutil.copy(FORMAT_1 / "expressions.json", state_folder())
    assert load_expressions() == ["TARGET.Memory >= 2048"]
