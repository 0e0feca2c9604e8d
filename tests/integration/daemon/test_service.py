"""The daemon as a service: one per folder, signals, policy changes, and its clients."""

import fcntl
import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from condor_tui.sources.local_daemon import has_pool, start_detached
from scheduler_core.classad import UNDEFINED
from scheduler_core.daemon.server.server import MAX_CONNECTIONS_PER_USER
from scheduler_core.model import Hold, JobStatus, Outcome, Release
from scheduler_core.pools import BadRequest, Refused, Unreachable
from scheduler_core.pools.embedded import connection
from scheduler_core.pools.embedded.connection import Interrupted
from scheduler_core.pools.embedded.pool import EmbeddedPool
from scheduler_core.wire.frames import VERSION, pack, read_message, socket_address
from tests.support.embedded import ONE_MACHINE, TWO_MACHINES, is_alive
from tests.support.waiting import wait_until


def connect(daemon):
    client = socket.socket(socket.AF_UNIX)
    with socket_address(daemon.state) as address:
        client.connect(address)
    return client


def request(**fields):
    return pack({"version": VERSION, **fields})


def machines(daemon):
    return sorted(machine.name for machine in daemon.pool.snapshot().machines)


def test_a_folder_has_one_daemon_even_if_its_pid_file_and_socket_are_deleted(daemon):
    def assert_a_second_is_refused():
        second = subprocess.run(daemon.command, capture_output=True, text=True, timeout=100)
        assert second.returncode == 1
        assert f"already running in {daemon.state} (pid {daemon.process.pid})" in second.stderr

    assert_a_second_is_refused()
    daemon.run("true")
    # A stopped daemon cannot make the files again.
    daemon.process.send_signal(signal.SIGSTOP)
    for name in ("daemon.pid", "socket"):
        (daemon.state / name).unlink()
    assert_a_second_is_refused()
    daemon.process.send_signal(signal.SIGCONT)
    pid_file = daemon.state / "daemon.pid"
    wait_until(lambda: pid_file.exists() and pid_file.read_text() == f"{daemon.process.pid}\n")
    assert (daemon.state / "socket").stat().st_mode & 0o777 == 0o600
    daemon.run("true")
    daemon.pool.stop(kill_jobs=False)
    assert daemon.process.wait() == 0


@pytest.mark.parametrize("is_removed", [False, True])
def test_a_daemon_that_locks_only_its_pid_file_is_kept_apart_from_ours(daemon, is_removed):
    with (daemon.state / "daemon.pid").open() as pid_file:
        with pytest.raises(BlockingIOError):
            fcntl.flock(pid_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        daemon.end()
        fcntl.flock(pid_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if is_removed:
            os.unlink(pid_file.name)
        second = subprocess.run(daemon.command, capture_output=True, text=True, timeout=100)
        assert (second.returncode, f"(pid {os.getpid()})" in second.stderr) == (1, True)
        fcntl.flock(pid_file, fcntl.LOCK_UN)
        daemon.start()


def test_a_long_and_odd_state_path_works(start_daemon, tmp_path):
    daemon = start_daemon(state=tmp_path / ("é ?#%20'" * 20) / ("x" * 150))
    assert daemon.run("exit 2", "should_transfer_files = yes").value("ExitCode") == 2
    daemon.end()
    assert daemon.start().pool.history().jobs


def test_the_daemon_loads_no_user_interface():
    code = "import sys, condor_tui.cli.program.daemon; sys.exit('textual' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_nothing_in_the_state_folder_is_open_to_others(daemon):
    daemon.run("true")
    paths = [daemon.state, *daemon.state.iterdir()]
    assert [path.name for path in paths if path.stat().st_mode & 0o077] == []


def test_a_detached_daemon_keeps_its_policy_and_stop_ends_it(tmp_path):
    state, config = tmp_path / "state", tmp_path / "other.toml"
    config.write_text(TWO_MACHINES)
    assert not has_pool(state)
    for named in (config, None):
        start_detached(state, named)
        with EmbeddedPool(state) as pool:
            pid = pool.daemon_pid()
            try:
                assert os.getsid(pid) == pid
                os.kill(pid, signal.SIGHUP)
                assert len(pool.snapshot().machines) == 2
            finally:
                pool.stop(kill_jobs=False)
    wait_until(lambda: not is_alive(pid))
    assert has_pool(state)
    config.write_text("[[machine]]\nname = 'a'\ncpu = 4")
    with pytest.raises(Unreachable, match=r"machine\.a\.cpu"):
        start_detached(state)


@pytest.mark.parametrize("kill_jobs", [False, True])
def test_stop_spares_the_jobs_unless_told(daemon, kill_jobs):
    job = daemon.submit("echo $$ >> pids; exec sleep 1000")
    [pid] = daemon.pids("pids")
    daemon.pool.stop(kill_jobs=kill_jobs)
    assert is_alive(pid) is not kill_jobs
    assert daemon.process.wait() == 0
    daemon.start().until(job, JobStatus.RUNNING)
    assert len(daemon.pids("pids", 1 + kill_jobs)) == 1 + kill_jobs


def test_a_hang_up_reloads_and_a_bad_file_changes_nothing(daemon):
    daemon.config.write_text(TWO_MACHINES)
    daemon.process.send_signal(signal.SIGHUP)
    daemon.run("true", 'requirements = TARGET.Machine == "node2"')
    daemon.config.write_text(ONE_MACHINE + "start = '('")
    daemon.process.send_signal(signal.SIGHUP)
    wait_until(lambda: "machine.node1.start" in daemon.log.read_text())
    assert machines(daemon) == ["node1", "node2"]


def write(text):
    return lambda path: path.write_bytes(text.encode())


@pytest.mark.parametrize("name", ["pool.toml", "state/pool.toml"])
def test_a_file_that_holds_no_policy_is_refused_and_the_running_one_stays(tmp_path, name):
    state, config = tmp_path / "state", tmp_path / name
    state.mkdir(0o700)
    config.write_text(TWO_MACHINES)
    start_detached(state, None if config.parent == state else config)
    log = state / "daemon.log"
    with EmbeddedPool(state) as pool, ExitStack() as cleanup:
        cleanup.callback(os.kill, pid := pool.daemon_pid(), signal.SIGKILL)
        for count, (make, words) in enumerate([
            (write(""), "is empty"),
            (write("\ufeff \r\n\t\n"), "is empty"),
            (write("# The lab's pool\n"), "is empty"),
            (lambda path: None, "No such file"),
            (os.mkfifo, "not a regular file"),
            (lambda path: path.symlink_to("/dev/zero"), "longer than"),
            (Path.mkdir, "not a regular file"),
        ], 1):  # fmt: skip
            config.unlink(missing_ok=True)
            make(config)
            os.kill(pid, signal.SIGHUP)
            wait_until(lambda n=count: log.read_text().count("the running policy stays") == n)
            assert words in log.read_text().splitlines()[-1]
            # An edit from the console begins with this text.
            with pytest.raises(BadRequest, match=words):
                pool.read_policy()
            assert len(pool.snapshot().machines) == 2
        config.rmdir()
        config.write_text("version = 1\n")
        os.kill(pid, signal.SIGHUP)
        wait_until(lambda: len(pool.snapshot().machines) == 1)


def test_a_pool_with_no_policy_can_be_given_its_first(start_daemon):
    daemon = start_daemon("")
    daemon.pool.replace_policy(TWO_MACHINES, replacing=daemon.pool.read_policy().text)
    assert machines(daemon) == ["node1", "node2"]


@pytest.mark.parametrize("name", ["pool.toml", "queue.db", "queue.db-wal", "ec2/run.json"])
def test_a_fifo_in_place_of_a_file_is_refused_at_the_start(tmp_path, name):
    (tmp_path / "ec2").mkdir()
    if name == "queue.db-wal":
        (tmp_path / "queue.db").touch()
    os.mkfifo(tmp_path / name)
    command = [sys.executable, "-m", "condor_tui", "--state", tmp_path, "--daemon"]
    refused = subprocess.run(command, capture_output=True, text=True, timeout=100)
    assert refused.returncode == 2
    assert name in refused.stderr
    assert "not a regular file" in refused.stderr


def test_the_policy_can_be_replaced_while_it_runs(daemon):
    old = daemon.pool.read_policy()
    assert old == (ONE_MACHINE, daemon.config)
    with pytest.raises(BadRequest, match=r"machine\.node1\.colour"):
        daemon.pool.replace_policy(ONE_MACHINE + "colour = 1")
    with pytest.raises(Refused, match="has changed"):
        daemon.pool.replace_policy(TWO_MACHINES, replacing="# something else")
    assert daemon.config.read_text() == ONE_MACHINE
    daemon.pool.replace_policy(TWO_MACHINES, replacing=old.text)
    assert machines(daemon) == ["node1", "node2"]
    assert daemon.config.read_text() == TWO_MACHINES
    assert Path(f"{daemon.config}.previous").read_text() == ONE_MACHINE
    worker = daemon.worker_pid("node2")
    daemon.pool.replace_policy(ONE_MACHINE)
    wait_until(lambda: not is_alive(worker), "the spare worker to end")


@pytest.mark.parametrize("fault", ["echo $$ >> hung; sleep 1000", "exit 1", "echo what", "yes"])
def test_a_probe_that_fails_or_hangs_makes_its_attributes_undefined(start_daemon, tmp_path, fault):
    (tmp_path / "probe").write_text("echo 'Answer = 6 * 7'\n")
    probe = '[[probe]]\nname = "p"\ncommand = ["sh", "probe"]\nperiod = 0.2\ntimeout = 2\n'
    daemon = start_daemon(ONE_MACHINE + probe)
    daemon.run("true", "requirements = TARGET.Answer == 42")
    with (tmp_path / "probe").open("a") as script:
        script.write(fault)
    wait_until(lambda: daemon.pool.snapshot().slots[0].ad.value("Answer") is UNDEFINED)
    daemon.end(signal.SIGTERM)
    for pid in [pid for file in tmp_path.glob("hung") for pid in file.read_text().split()]:
        wait_until(lambda pid=pid: not is_alive(int(pid)), "the hung probe to end")


def test_changes_are_pushed_and_unchanged_jobs_are_reused(daemon):
    with EmbeddedPool(daemon.state) as watcher:
        assert watcher.snapshot().jobs == ()
        job = daemon.submit("true", "hold = true")
        jobs = wait_until(lambda: watcher.snapshot().jobs)
        assert jobs[0].id == job
        assert jobs[0].ad.integer("ServerTime") >= jobs[0].ad.integer("QDate") > 0
        seen_at = watcher.snapshot().now
        wait_until(lambda: watcher.snapshot().now > seen_at)
        assert watcher.snapshot().jobs is jobs


def test_stalled_clients_hold_up_nobody(daemon):
    daemon.submit("true", "hold = true\n+Padding = $(Process)" + "+1" * 300, jobs=3000)
    with connect(daemon) as follower, connect(daemon) as dawdler:
        follower.sendall(request(kind="follow"))
        dawdler.sendall(request(kind="hello")[:10])
        assert daemon.run("exit 1").value("ExitCode") == 1
        daemon.pool.stop(kill_jobs=False)
        assert daemon.process.wait() == 0


def test_a_request_whose_reply_was_lost_is_carried_out_once(daemon, monkeypatch):
    receive, lost = connection.DaemonConnection.receive, set()

    def lose_first_reply(conversation):
        reply = receive(conversation)
        if (kind := next(iter(reply))) in {"clusters", "results"} - lost:
            lost.add(kind)
            daemon.end()
            with monkeypatch.context() as plain:
                plain.setattr(connection.DaemonConnection, "receive", receive)
                daemon.start()
            raise Interrupted("lost")
        return reply

    monkeypatch.setattr(connection.DaemonConnection, "receive", lose_first_reply)
    job = daemon.submit("true", "hold = true\nrequirements = false")
    assert daemon.pool.act(Release(), [job])[0].outcome is Outcome.DONE
    assert lost == {"clusters", "results"}
    assert [each.id for each in daemon.pool.jobs().jobs] == [job]


def test_an_action_with_no_reply_is_unknown(daemon, monkeypatch):
    job = daemon.submit("true", "requirements = false")

    def die(conversation):
        daemon.end()
        raise Interrupted("lost")

    monkeypatch.setattr(connection, "_RETRY_SECONDS", 0.3)
    monkeypatch.setattr(connection.DaemonConnection, "receive", die)
    assert daemon.pool.act(Hold(), [job])[0].outcome is Outcome.UNKNOWN


def test_bad_requests_get_an_error_and_harm_nothing(daemon):
    def framed(body):
        return len(body).to_bytes(4) + body

    job = {"Cmd": '"/bin/true"'}
    bad = [
        b"GET / HTTP/1.0\r\n\r\n",
        framed(b"[" * 100_000),
        framed(b"\xff\xfe"),
        framed(b"[]"),
        pack({"version": VERSION + 1, "kind": "hello"}),
        request(kind="become-root"),
        request(kind="jobs", refs=[[1]]),
        request(kind="history", before=0, limit=1, refs=[[2**70, None]]),
        request(kind="act", action={"kind": "hold", "reason": 3}, subjects=[]),
        request(kind="act", action={"kind": "hold", "reason": ""}, subjects=[[1, 0]] * 100_001),
        request(
            kind="act", action={"kind": "edit", "attribute": "Owner", "expr": "1"}, subjects=[]
        ),
        request(kind="submit", clusters=[{"common": {"A": 1}, "jobs": [{}]}]),
        request(kind="submit", clusters=[{"common": {**job, "A": "("}, "jobs": [{}]}]),
        request(kind="submit", clusters=[{"common": job, "jobs": [{}], "number": 77}]),
        request(kind="stop"),
    ]
    for data in bad:
        with connect(daemon) as client, client.makefile("rb") as replies:
            client.sendall(data)
            assert read_message(replies).keys() == {"error", "message"}, data[:200]
    assert daemon.pool.jobs().jobs == ()
    daemon.run("true")


def test_a_user_has_a_limited_number_of_connections(daemon):
    with ExitStack() as clients:
        for _ in range(MAX_CONNECTIONS_PER_USER):
            clients.enter_context(connect(daemon))
        with pytest.raises(Refused, match="connections"):
            daemon.pool.daemon_pid()


def test_files_that_were_in_the_state_folder_are_left_alone(start_daemon, tmp_path):
    results = tmp_path / "state/runs/experiment-1/results"
    results.parent.mkdir(parents=True)
    results.write_text("precious")
    start_daemon().run("true")
    assert results.read_text() == "precious"


def test_the_worker_which_forks_for_each_job_loads_little():
    code = "import sys, scheduler_core.backends.local.worker; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"scheduler_core.classad", "threading", "ssl"} & set(loaded)
