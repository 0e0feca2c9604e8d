"""A run id starts at most once, and its tree can be killed with no help."""

import os
import subprocess
import sys

import pytest

from scheduler_core.backends.local import processes, run_record
from scheduler_core.backends.local.force_stop import revoke
from scheduler_core.backends.local.processes import ProcessId
from scheduler_core.backends.local.run_record import ExitKind, RunExit, RunRecord, RunUsage


@pytest.fixture
def record(tmp_path):
    record = RunRecord(str(tmp_path / "run"))
    record.prepare(str(tmp_path / "scratch"), os.getuid())
    return record


def test_only_the_first_claim_wins(record):
    assert record.claim()
    assert not record.claim()
    assert record.supervisor == processes.identify(os.getpid())


def test_a_revoked_run_cannot_start_even_after_its_record_is_gone(record):
    assert revoke({"run": record}) == {}
    assert not record.claim()
    record.remove()
    assert not record.claim()


def test_a_claim_from_an_earlier_boot_names_no_process(record, monkeypatch):
    record.claim()
    monkeypatch.setattr(run_record, "boot_id", lambda: "another-boot")
    assert record.is_claimed
    assert record.supervisor is None


def test_a_half_written_exit_reads_as_none(record):
    end = RunExit(ExitKind.EXITED, 1.5, RunUsage(1, 2, 3), 7)
    record.write_exit(end)
    assert record.read_exit() == end
    os.truncate(f"{record.folder}/exit", 20)
    assert record.read_exit() is None


def test_a_reused_pid_is_not_signalled():
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as child:
        real = processes.identify(child.pid)
        processes.send_signal(ProcessId(real.pid, real.start_tick - 1), 9)
        child.communicate(b"\n")
    assert child.returncode == 0


def test_a_kill_that_does_not_take_is_not_confirmed(record, monkeypatch):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as stuck:
        monkeypatch.setattr(run_record, "identify", lambda _: processes.identify(stuck.pid))
        record.claim()
        with monkeypatch.context() as unkillable:
            unkillable.setattr(processes, "send_signal", lambda *_: None)
            assert "not ended yet" in revoke({"run": record})["run"]
        assert revoke({"run": record}) == {}
        assert stuck.poll() == -9
