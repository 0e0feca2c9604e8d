"""Logs and settings of real daemons, here and over SSH, for an admin and for a user."""

import json
import subprocess
import sys

import pytest

from scheduler_core.job_log.log_search import LogSearch
from scheduler_core.job_log.log_tail import LogFollower
from scheduler_core.model.daemon import DaemonId, DaemonKind
from scheduler_core.model.daemon_log import LogId, LogKind
from scheduler_core.pools.pool import Refused, Unreachable
from tests.support.real_condor import SECOND_STARTD, point_at, running_pool
from tests.support.waiting import wait_until

pytestmark = pytest.mark.each_release
NEGOTIATOR_LOG_BYTES = 500_000
CONFIG = f"""{SECOND_STARTD}
NUM_CPUS = 2
second.START = False
second.ALLOW_ADMINISTRATOR = collector-side@matchsession
MAX_SHADOW_LOG = 2000
MAX_NUM_SHADOW_LOG = 9
MAX_NEGOTIATOR_LOG = {NEGOTIATOR_LOG_BYTES}
SITE_NOTE @=end
  has $(NUM_CPUS) cores
  X = [bold]
@end
"""


@pytest.fixture(scope="module")
def site():
    """Jobs 1.0 to 1.2 have run one after another in one slot."""
    with running_pool(CONFIG) as pool:
        job = "executable = /bin/sleep\narguments = 1\nrequest_cpus = 2\nrequest_memory = 64"
        pool.submit(job, 3)
        wait_until(lambda: not pool.queue(), "the jobs' end")
        yield pool


@pytest.fixture
def condor(site, monkeypatch):
    return point_at(site, monkeypatch)


@pytest.fixture
def run(condor, cli):
    return lambda *words: cli("--condor", *words)


@pytest.mark.parametrize(
    ("words", "file"),
    [
        ("master", "MasterLog"), ("collector", "CollectorLog"), ("schedd", "SchedLog"),
        ("match", "MatchLog"), ("startd localhost", "StartLog"),
        ("starter slot1_1@localhost", "StarterLog.slot1_1"),
    ],
)  # fmt: skip
def test_each_kind_is_its_own_file(run, condor, words, file):
    ran = run("log", *words.split(), "--lines", 2)
    assert (ran.status, ran.out.count("\n")) == (0, 2)
    assert ran.out in (condor.folder / "log" / file).read_text().expandtabs()


def test_a_job_has_its_lines_from_every_log_and_rotated_file(run, condor):
    assert len(list((condor.folder / "log").glob("ShadowLog.2*"))) > 0
    for job, others in (("1.0", ["1.1", "1.2"]), ("1.1", ["1.0", "1.2"])):
        lines = run("log", "all", "--job", job, "--json").json
        of = {k: "\n".join(x["text"] for x in lines if x["kind"] == k) for k in LogKind}
        assert f"for job {job} " in of["schedd"]
        assert f"Job {job} terminated" in of["shadow"]
        assert of["starter"].count("STARTING UP") == of["starter"].count("Process exited") == 1
        assert not any(f"Job {other}" in of["starter"] for other in others)
    assert "with ID: 1.2" in run("log", "starter", "--job", "1.2").out
    assert "with ID: 1.2" in run("log", "starter", "localhost", "--job", "1.2").out
    assert run("log", "starter", "second@localhost", "--job", "1.2").status == 1


def test_a_search_reaches_the_files_that_are_named_by_time(run, condor):
    files = [path.read_text() for path in (condor.folder / "log").glob("ShadowLog*")]
    found = run("log", "shadow", "--search", "a vanilla SHADOW").out.splitlines()
    assert len(found) == "".join(files).count("a VANILLA shadow") == 3


def test_following_goes_on_through_a_real_rotation(condor, connect):
    follower = LogFollower(connect(condor), [LogId(LogKind.NEGOTIATOR)], LogSearch(), 1)
    seen = [line.text for line in follower.read()]
    old, new = (condor.folder / "log" / name for name in ("NegotiatorLog.old", "NegotiatorLog"))
    # The daemon rotates a full log at its next line, and is then far from a second rotation.
    filler = [f"{number:99}." for number in range(NEGOTIATOR_LOG_BYTES // 100)]
    with new.open("ab", buffering=0) as log:
        log.write("\n".join([*filler, ""]).encode())
    wait_until(lambda: old.exists() and new.exists() and new.read_text(), "a rotation")

    seen.extend(line.text for line in follower.read())
    assert set(filler) < set(seen)
    assert any("Now in new log file" in text for text in seen)
    assert "\n".join(seen) in old.read_text() + new.read_text()


def test_follow_prints_new_lines_as_they_come(condor):
    command = [sys.executable, "-m", "condor_tui", "--condor", "log", "master", "-f", "-n", "1"]
    with subprocess.Popen([*command, "--json"], stdout=subprocess.PIPE, text=True) as process:
        try:
            process.stdout.readline()
            with (condor.folder / "log" / "MasterLog").open("ab") as log:
                log.write(b"ERROR \x1b[2J \xff\n")
            line = next(each for each in map(json.loads, process.stdout) if "2J" in each["text"])
        finally:
            process.terminate()
    assert line["is_error"]


def test_a_user_is_denied_logs_once_but_reads_settings(condor, connect):
    pool = connect(condor, "bob")
    follower = LogFollower(pool, [LogId(LogKind.SCHEDD)], LogSearch(), 10)
    assert follower.read() == []
    (problem,) = follower.problems
    assert isinstance(problem, Refused)
    assert "permission denied" in str(problem) and "bob@localhost" in str(problem)
    calls = len(pool.runner.calls)
    follower.read()
    assert len(pool.runner.calls) == calls
    assert pool.daemon_config(DaemonId(DaemonKind.SCHEDD, "")).settings[0].is_changed


def test_a_log_that_is_not_there_and_a_wrong_name_are_told_apart(run):
    missing = run("log", "starter", "slot9@localhost")
    assert (missing.status, "no such log" in missing.err) == (1, True)
    for words in (["startd"], ["schedd", "nowhere"], ["all"], ["schedd", "--job", "x"]):
        assert run("log", *words).status == 2


def test_a_hung_daemon_is_said_to_be_so_and_its_master_gives_the_log(condor, connect):
    pool = connect(condor)
    pool.runner.before = lambda argv: 2 if "condor_fetchlog" in argv else None
    follower = LogFollower(pool, [LogId(LogKind.SCHEDD)], LogSearch(), 1)
    with condor.frozen("schedd"):
        assert len(follower.read()) == 1
    (problem,) = follower.problems
    assert isinstance(problem, Unreachable) and "did not answer condor_fetchlog" in str(problem)
    follower.read()
    assert follower.problems == []


def test_a_stopped_daemon_is_not_a_denial(run, condor):
    master = condor.run("condor_status", "-master", "-af", "MyAddress").strip()
    condor.run("condor_off", "-addr", master, "-daemon", "SCHEDD")
    try:
        wait_until(lambda: not condor.daemon("schedd"), "the schedd's end")
        ran = run("log", "schedd")
        assert (ran.status, "down" in ran.err, "denied" in ran.err) == (3, True, False)
        assert "EXITING WITH STATUS" in ran.out
    finally:
        condor.run("condor_on", "-addr", master, "-daemon", "SCHEDD")
        wait_until(condor.schedds, "the schedd")


def test_a_collector_that_is_down_has_its_log_read_through_the_local_master(start_condor, cli):
    condor = start_condor("DAEMON_LIST = MASTER COLLECTOR SCHEDD\nMASTER_BACKOFF_CONSTANT = 600")
    condor.daemon("collector").kill()
    ran = cli("--condor", "log", "collector", "--search", "starting up")
    assert (ran.status, "CONDOR_COLLECTOR" in ran.out) == (3, True)
    assert cli("--condor", "log", "schedd", "elsewhere").out == ""


def test_over_ssh_only_the_wanted_lines_cross(condor, sshd, cli):
    sshd.on_login(condor.env)
    filler = "".join(f"filler {hash(str(n)):x} {hash(str(-n)):x}\n" for n in range(100_000))
    with (condor.folder / "log" / "StartLog").open("a") as log:
        log.write(f"it's $(a) `needle` é\n{filler}")
    ran = cli(*sshd.options, "log", "startd", "localhost", "--search", "it's $(a) `needle` É")
    assert (ran.status, ran.out) == (0, "it's $(a) `needle` é\n")
    assert 0 < sshd.link.bytes_down < len(filler) / 20
    assert cli(*sshd.options, "log", "starter", "slot9@localhost").status == 1
    assert "SITE_NOTE" in cli(*sshd.options, "config", "--kind", "schedd").out


def test_settings_have_their_file_and_line_and_both_values(run, condor):
    config = condor.folder / "condor_config"
    line = config.read_text().splitlines().index("MAX_SHADOW_LOG = 2000") + 1
    changed = {each["knob"]: each for each in run("config", "--kind", "schedd", "--json").json}
    assert changed["MAX_SHADOW_LOG"]["source"] == f"{config}, line {line}"
    assert changed["MAX_SHADOW_LOG"]["default"] == "$(MAX_DEFAULT_LOG)"
    assert changed["SITE_NOTE"]["value"] == "has 2 cores\nX = [bold]"
    assert changed["SITE_NOTE"]["raw"] == "has $(NUM_CPUS) cores\nX = [bold]"
    assert "SHADOW_LOG" not in changed
    every = run("config", "--kind", "schedd", "--all", "--json").json
    address = condor.run("condor_status", "-schedd", "-af", "MyAddress").strip()
    dump = condor.run("condor_config_val", "-address", address, "-dump", "-verbose")
    assert len(every) == dump.count("\n # at: ") - dump.count("\nANCESTOR_")


def test_two_machines_are_compared(run):
    ran = run("config", "--machine", "localhost", "--compare", "second@localhost", "--json")
    pairs = {each["knob"]: (each["value"].lower(), each["other_value"]) for each in ran.json}
    assert pairs["START"] == ("true", "False")
    assert "NUM_CPUS" not in pairs
    assert run("config", "--machine", "localhost", "--compare", "LOCALHOST").status == 2
    assert run("config", "START", "--machine", "localhost").status == 2


def test_the_rights_that_the_collector_grants_are_used(run):
    ran = run("log", "startd", "second@localhost", "--search", "STARTING UP")
    assert (ran.status, ran.out.count("\n")) == (0, 1)


def test_the_embedded_pools_log_is_read_over_ssh(sshd, cli, tmp_path):
    (tmp_path / "daemon.log").write_text("one\ntwo\n")
    assert cli(*sshd.options, "--state", tmp_path, "log", "schedd", "-n", 1).out == "two\n"
