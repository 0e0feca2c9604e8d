"""The packaged units: restarts, other users, and what happens with no delegation."""

import os
import shutil
import signal
import subprocess

import pytest

from scheduler_core.model import JobStatus
from scheduler_core.pools.embedded.pool import EmbeddedPool
from tests.cgroups.service import (
    DAEMON,
    JOBS,
    MACHINE,
    MB,
    TAKE_ALL_MEMORY,
    as_alice,
    cgroup_of,
    run_cgroups,
    take_memory,
)
from tests.support.embedded import UNTIL_LET_GO
from tests.support.waiting import wait_until


def notes(cli, service):
    findings = cli("--state", service.state, "doctor", "--json").json
    return "".join(each["headline"] for each in findings if each["rule"] == "no-cgroups")


def limits(cgroup):
    names = ("memory.max", "memory.swap.max", "memory.oom.group", "cpu.weight")
    return [int((cgroup / name).read_text()) for name in names]


def restart(service):
    service.systemctl("restart", DAEMON)


def kill(service):
    os.kill(service.main_pid(), signal.SIGKILL)


def stop_reload_and_start(service):
    service.systemctl("stop", DAEMON)
    service.systemctl("daemon-reexec")
    service.start()


@pytest.mark.parametrize("interrupt", [restart, kill, stop_reload_and_start])
def test_jobs_go_on_under_the_next_daemon_with_their_limits(service, interrupt):
    modest = service.submit(take_memory(64, f"echo $$ >>modest; {UNTIL_LET_GO}"))
    greedy, _ = service.start_waiting("greedy", then=TAKE_ALL_MEMORY)
    cgroup, first = cgroup_of(service.pids("modest")[0]), service.main_pid()
    interrupt(service)
    wait_until(lambda: service.answering_pid() != first, "the next daemon")
    assert limits(cgroup) == [128 * MB, 0, 1, 100]
    assert int((cgroup / "memory.current").read_text()) > 64 * MB
    service.assert_held_for_memory(service.submit(TAKE_ALL_MEMORY), 128)
    service.let_go()
    service.assert_held_for_memory(greedy, 128)
    assert service.until(modest, JobStatus.COMPLETED).integer("ExitCode", -1) == 0
    assert len(service.lines("modest")) == len(service.lines("greedy")) == 1


def test_a_job_that_is_killed_while_no_daemon_runs_is_held(service):
    job, pid = service.start_waiting("pid", then=TAKE_ALL_MEMORY)
    cgroup = cgroup_of(pid)
    service.systemctl("stop", DAEMON)
    service.let_go()
    wait_until(lambda: not cgroup.exists(), "the run to end")
    service.start().assert_held_for_memory(job, 128)


def test_a_restart_spares_the_cgroup_of_a_job_that_has_no_process_yet(service):
    worker = service.worker_pid()
    os.kill(worker, signal.SIGSTOP)
    job = service.submit(TAKE_ALL_MEMORY)
    [folder] = wait_until(run_cgroups, "the run's cgroup")
    service.systemctl("stop", DAEMON)
    assert limits(folder)[0] == 128 * MB
    service.start().assert_held_for_memory(job, 128)


def test_the_process_of_the_jobs_unit_ignores_sigterm(service):
    pid = service.main_pid(JOBS)
    os.kill(pid, signal.SIGTERM)
    service.run("true")
    assert service.main_pid(JOBS) == pid


def test_jobs_keep_their_limits_after_the_process_of_their_unit_is_killed(service):
    job, pid = service.start_waiting("pid")
    os.kill(service.main_pid(JOBS), signal.SIGKILL)
    wait_until(lambda: service.systemctl("list-units", "--failed", "--quiet", JOBS), "a failure")
    restart(service)
    service.answering_pid()
    assert limits(cgroup_of(pid))[0] == 128 * MB
    service.assert_held_for_memory(service.submit(TAKE_ALL_MEMORY), 128)
    service.let_go()
    assert service.until(job, JobStatus.COMPLETED).integer("ExitCode", -1) == 0


def test_jobs_get_limits_after_systemd_has_made_the_delegated_cgroup_anew(service):
    first = service.main_pid(JOBS)
    os.kill(first, signal.SIGKILL)
    wait_until(lambda: service.main_pid(JOBS) not in (0, first), "the unit to start again")
    service.assert_held_for_memory(service.submit(TAKE_ALL_MEMORY), 128)


def test_another_users_job_cannot_leave_its_cgroup_or_raise_its_limit(install):
    service = install(f"[pool]\nshared = true\n{MACHINE}").start()
    shutil.chown(service.work, "alice")
    file = service.submit_file(
        "own=/sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)\n"
        "echo 512M >$own/memory.max; echo $$ >$own/../main/cgroup.procs\n"
        f"id -un >user; {TAKE_ALL_MEMORY}"
    )
    with as_alice(), EmbeddedPool(service.state) as pool:
        job = pool.submit(file).jobs[0].id
    service.assert_held_for_memory(job, 128)
    assert service.lines("user") == ["alice"]


def test_the_units_work_under_a_users_own_manager(install):
    subprocess.run(["systemctl", "start", "user@1000.service"], check=True)
    with as_alice():
        service = install().start()
        job, pid = service.start_waiting("pid", "request_cpus = 2", then=TAKE_ALL_MEMORY)
        restart(service)
        assert limits(cgroup_of(pid)) == [128 * MB, 0, 1, 200]
        service.answering_pid()
        service.let_go()
        service.assert_held_for_memory(job, 128)


def test_doctor_has_no_note_under_the_packaged_units(service, cli):
    assert not notes(cli, service)


def test_a_daemon_uses_its_own_cgroup_when_told_to(install, cli):
    service = install()
    service.edit("Environment=.*", "Environment=CONDOR_TUI_CGROUP=.\nDelegate=yes")
    service.start().assert_held_for_memory(service.submit(TAKE_ALL_MEMORY), 128)
    assert not notes(cli, service)


@pytest.mark.parametrize(
    ("line", "replacement", "reason"),
    [
        ("Environment=.*", "", "CONDOR_TUI_CGROUP names no cgroup"),
        ("Environment=.*", "Delegate=yes", "CONDOR_TUI_CGROUP names no cgroup"),
        ("Wants=.*", "", "is not a cgroup v2 with the memory controller"),
    ],
)
def test_with_no_delegation_doctor_has_a_note_and_cgroups_are_left_alone(
    install, cli, line, replacement, reason
):
    service = install()
    service.edit(line, replacement)
    assert reason in notes(cli, service.start())
    assert_runs_in_the_daemons_cgroup(service)


def test_a_daemon_that_may_not_move_processes_runs_jobs_without_cgroups(install):
    service = install()
    shutil.chown(service.config.parent, "alice")
    shutil.chown(service.work, "alice")
    for unit in (DAEMON, JOBS):
        service.edit("Type=exec", "Type=exec\nUser=alice", unit)
    service.systemctl("daemon-reload")
    service.systemctl("start", DAEMON)
    with as_alice():
        service.answering_pid()
        assert "may not move processes" in service.pool.snapshot().settings["CGROUP_OFFLINE_REASON"]
        assert_runs_in_the_daemons_cgroup(service)


def assert_runs_in_the_daemons_cgroup(service):
    job, pid = service.start_waiting("pid")
    cgroup = cgroup_of(pid)
    assert cgroup == cgroup_of(service.answering_pid())
    assert cgroup.name == DAEMON
    assert not [each for each in cgroup.iterdir() if each.is_dir()]
    service.let_go()
    service.until(job, JobStatus.COMPLETED)
