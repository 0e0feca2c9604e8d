"""What a job's cgroup limits, counts and kills."""

import os
import re
import signal
import subprocess

import psutil

from scheduler_core.model import JobStatus
from tests.cgroups.service import MB, TAKE_ALL_MEMORY, cgroup_of, take_memory
from tests.support.embedded import UNTIL_LET_GO, is_alive
from tests.support.waiting import wait_until

#: Leaves a process that has another session, no parent of the job's, and no environment.
DETACH = "(env -i setsid sh -c 'echo $$ >>detached; exec sleep 1000' &)"


def test_the_kernel_kills_a_job_at_its_request_and_nothing_else(service):
    daemon_pid, (other, _) = service.main_pid(), service.start_waiting("other")
    job = service.submit(f"echo $$ >pid; {TAKE_ALL_MEMORY}", "request_memory = 128")
    service.assert_held_for_memory(job, 128)
    log = subprocess.check_output(["dmesg"], text=True)
    kill = rf"cgroup out of memory: Killed process {service.pids('pid')[0]} .* anon-rss:(\d+)kB"
    assert 100 * MB < int(re.search(kill, log)[1]) * 1024 <= 129 * MB
    service.let_go()
    assert service.until(other, JobStatus.COMPLETED).integer("NumJobStarts") == 1
    assert service.main_pid() == daemon_pid


def test_a_job_whose_child_takes_too_much_does_not_go_on(service):
    service.assert_held_for_memory(service.submit("tail /dev/zero; touch went-on"), 128)
    assert not (service.work / "went-on").exists()


def test_a_job_runs_again_with_its_retry_request(service):
    ad = service.run(f"echo >>starts; {take_memory(200)}", "retry_request_memory = 384")
    assert (ad.integer("ExitCode", -1), ad.integer("RequestMemory")) == (0, 384)
    assert len(service.lines("starts")) == 2


def test_a_job_that_fills_the_page_cache_is_not_held(service):
    fill = "dd if=/dev/zero of=big bs=1M count=400 && cat big >/dev/null"
    job = service.submit(f"{fill} && echo $$ >pid; {UNTIL_LET_GO}; rm big")
    events = (cgroup_of(service.pids("pid")[0]) / "memory.events").read_text()
    assert re.search("^max [1-9]", events, re.M)
    wait_until(lambda: service.job(job).ad.integer("MemoryUsage"), "a measurement")
    service.let_go()
    assert service.until(job, JobStatus.COMPLETED).integer("MemoryUsage") < 32


def test_a_job_with_no_request_grows_until_its_machine_has_no_more(service):
    other = service.submit("while [ ! -e end ]; do sleep 1; done", "request_memory = 256")
    service.until(other, JobStatus.RUNNING)
    file = service.submit_file(f"{take_memory(400, UNTIL_LET_GO)}; {TAKE_ALL_MEMORY}")
    file.write_text(file.read_text().replace("request_memory = 128", ""))
    job = service.pool.submit(file).jobs[0].id
    wait_until(lambda: service.job(job).ad.integer("MemoryProvisioned") > 400, "a larger slot")
    service.let_go()
    service.assert_held_for_memory(job, 1024 - 256)
    (service.work / "end").touch()
    assert service.until(other, JobStatus.COMPLETED).integer("NumJobStarts") == 1


def test_the_cpu_weight_follows_the_cores(service):
    pids = [service.start_waiting(f"pid{n}", f"request_cpus = {n}")[1] for n in (1, 3)]
    assert [int((cgroup_of(pid) / "cpu.weight").read_text()) for pid in pids] == [100, 300]
    service.let_go()


def test_the_cpu_time_of_a_detached_child_is_counted(service):
    spin = "(env -i setsid sh -c 'echo $$ >pid; while :; do :; done' &)"
    job = service.submit(f"{spin}; {UNTIL_LET_GO}")
    child = psutil.Process(service.pids("pid")[0])
    wait_until(lambda: child.cpu_times().user > 5, "the child to use the CPU")
    child.kill()
    wait_until(lambda: service.job(job).ad.value("RemoteUserCpu") >= 4, "a measurement")
    service.let_go()
    assert service.until(job, JobStatus.COMPLETED).value("RemoteUserCpu") >= 4


def test_a_detached_process_ends_with_its_job(service):
    job = service.submit(f"{DETACH}; {UNTIL_LET_GO}")
    [detached] = service.pids("detached")
    service.let_go()
    service.until(job, JobStatus.COMPLETED)
    assert not is_alive(detached)


def test_a_detached_process_is_killed_after_its_supervisor_was(service):
    job = service.submit(f"echo $PPID >>supervisor; {DETACH}; {UNTIL_LET_GO}")
    [detached] = service.pids("detached")
    cgroup = cgroup_of(detached)
    os.kill(service.pids("supervisor")[0], signal.SIGKILL)
    service.lines("supervisor", at_least=2)
    assert not is_alive(detached)
    wait_until(lambda: not cgroup.exists(), "the first run's cgroup to be removed")
    service.let_go()
    service.until(job, JobStatus.COMPLETED)


def test_a_job_is_executed_again_in_its_cgroup_after_a_checkpoint(service):
    script = "cat /proc/self/cgroup; [ -e state ] && exit; touch state; sleep 600 & exit 85"
    service.run(script, "checkpoint_exit_code = 85\nshould_transfer_files = yes\noutput = out")
    first, second = service.lines("out", 2)
    assert first == second
    assert "/run-" in second
