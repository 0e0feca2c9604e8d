"""The command line over a real sshd, against real HTCondor daemons and our own daemon."""

import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from condor_tui.settings.source_spec import SshSource
from condor_tui.sources.open import open_unwrapped
from scheduler_core.model import Hold, JobId, JobStatus, Outcome
from tests.support.real_condor import NEVER_RUNS, running_pool
from tests.support.sshd import make_key
from tests.support.waiting import wait_until

HELD, IDLE = "5", "1"
SHELL_SYNTAX = "it's $(echo x) `echo y`; a && b | c > d * !! $HOME é"


@pytest.fixture
def head(sshd, shared_condor):
    """Only its login shell knows of HTCondor; this process has neither tools nor configuration."""
    shared_condor.clear_queue()
    sshd.on_login(shared_condor.env)
    (sshd.home / ".bashrc").write_text("echo Welcome to the head node\n")
    return sshd


@pytest.fixture
def there(head, client, cli):
    return lambda *words: cli(*head.options, *["--system-ssh"] * (client == "system"), *words)


def opened(server, client, **more):
    return closing(open_unwrapped(SshSource("head", server.config, client == "system", **more)))


def test_commands_through_a_jump_host(head, start_sshd, shared_condor, there):
    gate = start_sshd()
    head.configure(gate.entry("gate") + "Host head\n ProxyJump gate")
    job = f"{shared_condor.submit()}.0"
    assert [ad["Owner"] for ad in there("queue", "--json").json] == ["alice"]
    assert (gate.link.connections, head.link.connections) == (1, 1)
    assert there("why", job, "--json").json["verdict"] == "never"
    assert "slot1@" in there("slots").out
    assert "on head: missing.sub" in there("submit", "missing.sub").err

    held = there("hold", job, "--reason", SHELL_SYNTAX, "--json")
    assert held.outcomes == {job: "done"}
    assert "Pool: head (live HTCondor)" in held.err
    assert shared_condor.queue("HoldReason")[job].startswith(SHELL_SYNTAX)
    assert there("edit", job, "Note", f'"{SHELL_SYNTAX}"').status == 0
    released = there("release", "--constraint", f'Note == "{SHELL_SYNTAX}"', "--yes", "--json")
    assert released.outcomes == {job: "done"}


def test_daemons_are_listed_reconfigured_and_restarted_from_afar(shared_condor, there):
    wait_until(lambda: shared_condor.run("condor_status", "-master"), "the master's ad")
    kinds = [each["kind"] for each in there("daemons", "--json").json if each["version"]]
    assert sorted(kinds) == ["collector", "master", "negotiator", "schedd", "startd"]
    assert there("reconfig", "localhost", "--json").outcomes == {"localhost": "done"}
    before = shared_condor.daemon("negotiator").pid
    restart = ("restart", "localhost", "--kind", "negotiator", "--json")
    assert there("--read-only", *restart).outcomes == {"localhost": "denied"}
    assert shared_condor.daemon("negotiator").pid == before
    assert there(*restart).outcomes == {"localhost": "done"}
    assert shared_condor.daemon("negotiator").pid != before


def test_a_changed_host_key_stops_an_action(head, shared_condor, there):
    job = f"{shared_condor.submit()}.0"
    make_key(head.host_key)
    ran = there("hold", job)
    assert ran.status == 3
    assert "has changed" in ran.err
    assert shared_condor.queue() == {job: IDLE}


def test_a_dropped_link_makes_the_data_stale_until_it_is_back(head, shared_condor, client):
    shared_condor.submit()
    with opened(head, client) as pool:
        assert len(pool.snapshot().jobs) == 1
        with head.link.down():
            wait_until(lambda: pool.snapshot(wait=1).failures, "stale data")
            stale = pool.snapshot(wait=1)
            assert len(stale.jobs) == 1
            assert "SSH link" in stale.failures[0].problem
            shared_condor.submit()
        wait_until(lambda: len(pool.snapshot(wait=1).jobs) == 2, "the new job")
        wait_until(lambda: not pool.snapshot(wait=1).failures, "fresh data")


def test_an_action_that_the_link_cuts_off_is_unknown_and_not_repeated(head, shared_condor, client):
    job = JobId(shared_condor.submit(), 0)
    calls, tool = head.folder / "calls", head.folder / "bin" / "condor_hold"
    tool.parent.mkdir()
    tool.write_text(f'#!/bin/sh\nPATH=${{PATH#*:}} condor_hold "$@"\necho >> {calls}\nsleep 600\n')
    tool.chmod(0o755)
    head.on_login(shared_condor.env | {"PATH": f"{tool.parent}:{shared_condor.env['PATH']}"})
    with opened(head, client) as pool, ThreadPoolExecutor() as threads:
        acting = threads.submit(pool.act, Hold(), [job])
        wait_until(calls.exists, "the hold to reach the schedd")
        head.link.cut()
        [result] = acting.result()
        assert result.outcome is Outcome.UNKNOWN
        assert "dropped during condor_hold" in result.message
        [seen] = wait_until(lambda: pool.jobs([job]).jobs, "a new connection")
        assert seen.status is JobStatus.HELD
    assert calls.read_text() == "\n"


@pytest.mark.timeout(900)
def test_a_hold_of_20000_jobs(sshd, cli):
    with running_pool("DAEMON_LIST = MASTER COLLECTOR SCHEDD") as condor:
        sshd.on_login(condor.env)
        condor.submit(NEVER_RUNS, 20_000)
        spared = f"{condor.submit(user='bob')}.0"
        ran = cli(*sshd.options, "hold", "--constraint", 'Owner == "alice"', "--yes", "--json")
        statuses = condor.queue()
    assert ran.status == 0
    assert statuses.pop(spared) == IDLE
    assert statuses == dict.fromkeys(ran.outcomes, HELD)
    assert list(ran.outcomes.values()) == ["done"] * 20_000
    assert sshd.link.connections == 1


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        (["--ssh", "a b"], 2, "not an SSH destination"),
        (["--ssh", "head", "--ssh-config", "/no/such/file"], 2, "/no/such/file"),
        (["--ssh", "head", "--demo"], 2, "name one pool only"),
        (["--ssh", "head", "--state", "a", "--schedd", "b"], 2, "name one pool only"),
        (["--system-ssh"], 2, "go with --ssh"),
    ],
)
def test_bad_usage(cli, words, status, said):
    ran = cli(*words, "queue")
    assert ran.status == status
    assert said in ran.err


def test_a_head_node_that_is_down_or_has_no_htcondor(sshd, cli):
    ran = cli(*sshd.options, "queue")
    assert (ran.status, "not on the login PATH of head" in ran.err) == (3, True)
    with sshd.link.down():
        ran = cli(*sshd.options, "queue")
    assert (ran.status, f"127.0.0.1 port {sshd.link.port}" in ran.err) == (3, True)


class TestOurDaemon:
    @pytest.fixture
    def head(self, start_sshd):
        server = start_sshd()
        server.on_login({"PATH": Path(sys.executable).parent})
        (server.home / ".bashrc").write_text("echo Welcome to the head node\n")
        return server

    def test_commands(self, head, daemon, there):
        def run(*words):
            return there("--state", daemon.state, *words)

        (head.home / "a.sub").write_text("executable = /bin/true\nhold = true\nqueue $(n)\n")
        file = head.home / "a.sub"
        assert len(run("submit", file, "n=3", "--dry-run", "--json").json) == 3
        submitted = run("submit", file, "n=2", "--json")
        assert submitted.outcomes == {"1.0": "done", "1.1": "done"}
        assert run("submit", "missing.sub").status == 2
        assert run("--read-only", "rm", "1.0").status == 1
        assert run("rm", "1.0", "--json").outcomes == {"1.0": "done"}
        assert run("release", "1.1").status == run("wait", "1.1").status == 0
        assert len(run("history", "--json").json) == 2
        assert run("audit", "--json").json[0]["commands"] == ["condor_release 1.1"]
        assert run("stop").status == 0
        daemon.process.wait(60)
        stopped = run("queue")
        assert (stopped.status, "no daemon is running" in stopped.err) == (3, True)

    def test_it_follows_and_acts_in_one_session_and_reattaches(self, head, daemon, client):
        head.configure_server("MaxSessions 1")
        with opened(head, client, state=str(daemon.state)) as pool:
            assert pool.snapshot().slots
            with head.link.down():
                wait_until(lambda: pool.snapshot(wait=1).failures, "stale data")
                daemon.submit("sleep 600")
            [job] = wait_until(lambda: pool.snapshot(wait=1).jobs, "the new job")
            assert pool.act(Hold(SHELL_SYNTAX), [job.id])[0].outcome is Outcome.DONE
            assert SHELL_SYNTAX in pool.snapshot().jobs[0].ad.string("HoldReason")

    def test_without_the_program_there(self, head, there):
        head.on_login({})
        ran = there("--state", "pool", "queue")
        assert (ran.status, "needs condor-tui on its login PATH" in ran.err) == (3, True)
