"""What a release stored must open, whole, in every later one. Never change these files."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from condor_tui.common.paths import settings_path, state_folder
from condor_tui.settings.debugger_history import load_expressions
from condor_tui.settings.file import load_settings
from scheduler_core.files.pool_toml.file import load_pool_config
from scheduler_core.watchdog.config import load_config
from scheduler_core.watchdog.state import StateFile
from tests.support.paths import FORMAT_1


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


def test_a_recording(cli, tmp_path):
    with closing(sqlite3.connect(tmp_path / "recording.db")) as database:
        database.executescript((FORMAT_1 / "recording.sql").read_text())

    def ask(*words):
        return cli("--recording", tmp_path, *words)

    queue, earlier = ("queue", "-af:j", "JobStatus"), ("--as-of", 1_700_000_060)
    assert ask(*queue).out == "1.1 5\n2.0 1\n"
    assert ask(*queue, *earlier).out == "1.0 2\n1.1 2\n2.0 1\n4.0 2\n"
    assert [each["kind"] for each in ask("events", "1.1", "--json").json] == ["started", "held"]
    assert ask("usage", "--json").json[0]["core_hours"] == 1 / 60
    assert "RequestMemory" in ask("timeline", "2.0", "--json").json["waits"][0]["reason"]
    for when in (earlier, ()):
        assert "first has a PRE script that gave exit code 3" in ask("why", "4.0", *when).out


def test_the_debuggers_history():
    state_folder().mkdir(parents=True)
    shutil.copy(FORMAT_1 / "expressions.json", state_folder())
    assert load_expressions() == ["TARGET.Memory >= 2048"]
