"""Jobs as real processes, from the submit file to the history."""

import os
import sys

import psutil
import pytest

from scheduler_core.classad import parse
from scheduler_core.model import (
    Drain,
    Edit,
    Hold,
    JobId,
    JobStatus,
    Outcome,
    Release,
    Remove,
    Vacate,
)
from scheduler_core.pools import BadRequest
from scheduler_core.pools.embedded.pool import EmbeddedPool
from tests.support.embedded import ONE_MACHINE, UNTIL_LET_GO, is_alive
from tests.support.waiting import wait_until

ESCAPING = """
setsid sh -c 'echo $$ >> pids; exec sleep 1000' &
( ( env -i /bin/sh -c 'echo $$ >> pids; exec sleep 1000' & ) & )
echo $$ >> pids
"""


def outcomes(results):
    return [result.outcome for result in results]


def test_a_job_runs_with_its_arguments_environment_and_streams(daemon):
    (daemon.work / "in").write_text("from stdin\n")
    ad = daemon.run(
        'cat; printf "%s|" "$@" "$GREETING" "$PWD" "$XDG_STATE_HOME"; echo oops >&2; exit 3',
        """arguments = "one 'two words' $(Cluster).$(Process)"
        environment = "GREETING='hi there'"
        input = in
        output = out
        error = err""",
    )
    expected = f"from stdin\none|two words|1.0|hi there|{daemon.work}||"
    assert (daemon.work / "out").read_text() == expected
    assert daemon.lines("err") == ["oops"]
    assert (ad.value("ExitCode"), ad.value("NumJobStarts")) == (3, 1)
    wait_until(lambda: not daemon.pool.snapshot().jobs)
    wait_until(lambda: not [*daemon.state.glob("runs/*"), *daemon.state.glob("scratch/*")])


def test_output_and_error_can_share_a_file(daemon):
    daemon.run("echo one; echo two >&2; echo three", "output = both\nerror = both")
    assert daemon.lines("both") == ["one", "two", "three"]


def test_a_job_inherits_no_descriptor_and_no_ignored_signal(daemon):
    daemon.run("grep SigIgn /proc/self/status; exec ls /proc/self/fd", "output = out")
    ignored, *descriptors = daemon.lines("out")
    # Signals 32 and 33 are the C library's own. Under make they arrive ignored, for good.
    assert int(ignored.split()[1], 16) & ~(0b11 << 31) == 0
    assert descriptors == ["0", "1", "2", "3"]


def test_death_by_a_signal_is_recorded(daemon):
    ad = daemon.run("kill -TERM $$")
    assert (ad.value("ExitBySignal"), ad.value("ExitSignal")) == (True, 15)


def test_what_a_job_leaves_running_ends_with_it(daemon):
    job = daemon.submit(ESCAPING + UNTIL_LET_GO)
    pids = daemon.pids("pids", 3)
    daemon.let_go()
    daemon.until(job, JobStatus.COMPLETED)
    assert not any(map(is_alive, pids))


def test_hold_release_and_remove_reach_the_whole_tree(daemon):
    job = daemon.submit(ESCAPING + "exec sleep 1000")
    first = daemon.pids("pids", 3)
    assert outcomes(daemon.pool.act(Hold("wait"), [job, JobId(9, 0)])) == [
        Outcome.DONE,
        Outcome.NOT_FOUND,
    ]
    assert daemon.pool.snapshot().job_by_id[job].status is JobStatus.HELD
    assert outcomes(daemon.pool.act(Release(), [job])) == [Outcome.DONE]
    daemon.pids("pids", 4)
    assert not any(map(is_alive, first))
    second = daemon.pids("pids", 6)
    daemon.pool.act(Remove(), [job])
    daemon.until(job, JobStatus.REMOVED)
    assert not any(map(is_alive, second))


def test_a_vacated_job_gets_its_own_signal_and_runs_again(daemon):
    script = f"trap 'echo saved >> notes; exit 0' USR1; echo began >> notes; {UNTIL_LET_GO}"
    job = daemon.submit(script, "kill_sig = SIGUSR1")
    daemon.lines("notes")
    daemon.until(job, JobStatus.RUNNING)
    daemon.pool.act(Vacate(), [job])
    assert daemon.lines("notes", 3) == ["began", "saved", "began"]


def test_a_job_that_ignores_the_signal_is_killed_after_the_vacate_time(start_daemon):
    daemon = start_daemon(ONE_MACHINE + "vacate_time = 1")
    job = daemon.submit("trap '' TERM; echo $$ >> pids; sleep 1000")
    [pid] = daemon.pids("pids")
    daemon.pool.act(Vacate(), [job])
    daemon.pids("pids", 2)
    assert not is_alive(pid)


def test_a_drain_lets_the_job_finish_and_starts_no_other(daemon):
    job = daemon.submit(UNTIL_LET_GO)
    daemon.until(job, JobStatus.RUNNING)
    assert outcomes(daemon.pool.act_on_machines(Drain(), ["node1"])) == [Outcome.DONE]
    waiting = daemon.submit("true")
    daemon.let_go()
    assert daemon.until(job, JobStatus.COMPLETED).value("NumJobStarts") == 1
    wait_until(lambda: daemon.pool.snapshot().machines[0].is_safe_to_reboot)
    assert daemon.job(waiting).status is JobStatus.IDLE


def test_machine_policy_suspends_and_continues_the_whole_tree(start_daemon):
    daemon = start_daemon(
        ONE_MACHINE + 'suspend = "TARGET.Pause =?= true"\ncontinue = "TARGET.Pause =!= true"'
    )
    job = daemon.submit(ESCAPING + "exec sleep 1000")
    processes = [psutil.Process(pid) for pid in daemon.pids("pids", 3)]
    daemon.pool.act(Edit("Pause", parse("true")), [job])
    daemon.until(job, JobStatus.SUSPENDED)
    wait_until(lambda: all(each.status() == psutil.STATUS_STOPPED for each in processes))
    daemon.pool.act(Edit("Pause", parse("false")), [job])
    wait_until(lambda: all(each.status() == psutil.STATUS_SLEEPING for each in processes))


def test_each_job_sees_its_own_gpus(start_daemon):
    daemon = start_daemon(ONE_MACHINE + "gpus = 2")
    script = f'echo "[$CUDA_VISIBLE_DEVICES]" >> seen; {UNTIL_LET_GO}'
    daemon.submit(script, "request_gpus = 1", jobs=2)
    daemon.submit(script, "environment = CUDA_VISIBLE_DEVICES=0")
    assert sorted(daemon.lines("seen", 3)) == ["[0]", "[1]", "[]"]


def test_memory_and_cpu_are_measured_over_detached_children(daemon):
    child = "import time\nheld = b'x' * 90_000_000\nwhile time.process_time() < 1: pass\n"
    (daemon.work / "child.py").write_text(child + "time.sleep(999)")
    start = f"(setsid {sys.executable} child.py &)"
    job = daemon.submit(f"{start}; {UNTIL_LET_GO}; {start}; sleep 1000")
    wait_until(lambda: daemon.job(job).ad.integer("ResidentSetSize") > 80_000, "its memory")
    used = parse("RemoteUserCpu + RemoteSysCpu >= 0.9")
    assert wait_until(lambda: daemon.pool.jobs(constraint=used).jobs)[0].status is JobStatus.RUNNING
    daemon.let_go()
    assert daemon.until(job, JobStatus.HELD).value("HoldReasonCode") == 34


@pytest.mark.parametrize(
    ("spoil", "code"), [("chmod 0644 job1", 6), ("rm in", 8), ("rmdir logs", 7)]
)
def test_a_job_that_cannot_start_is_held_with_htcondors_code(daemon, spoil, code):
    daemon.run("mkdir logs; touch in")
    job = daemon.submit("true", "input = in\noutput = logs/out\nhold = true")
    daemon.run(spoil)
    daemon.pool.act(Release(), [job])
    ad = daemon.until(job, JobStatus.HELD)
    assert ad.value("HoldReasonCode") == code
    assert f"(errno {ad.value('HoldReasonSubCode')})" in ad.string("HoldReason")


def test_files_go_through_a_scratch_folder(daemon):
    (daemon.work / "data/deep").mkdir(parents=True)
    for name in ("data/deep/a", "data/b", "c"):
        (daemon.work / name).write_text(name)
    daemon.run(
        "cat deep/a b c data/b > joined; pwd > where; mkdir sub; touch sub/x; chmod 0 sub",
        "should_transfer_files = yes\ntransfer_input_files = data/, c, data\n"
        'transfer_output_remaps = "where = data/place"',
    )
    assert (daemon.work / "joined").read_text() == "data/deep/adata/bcdata/b"
    assert not any((daemon.work / name).exists() for name in ("b", "sub", "where"))
    assert daemon.lines("data/place")[0].startswith(str(daemon.state / "scratch"))
    wait_until(lambda: not list(daemon.state.glob("scratch/*")), "the scratch folder to go")


def test_a_missing_output_holds_the_job_and_the_rest_still_arrives(daemon):
    job = daemon.submit("mkdir out; echo 1 > out/a", "transfer_output_files = absent, out")
    ad = daemon.until(job, JobStatus.HELD)
    assert (ad.value("HoldReasonCode"), ad.value("HoldReasonSubCode")) == (12, 2)
    assert daemon.lines("out/a") == ["1"]


def test_an_input_that_has_gone_holds_the_job(daemon):
    (daemon.work / "in").touch()
    job = daemon.submit("true", "transfer_input_files = in\nhold = true")
    (daemon.work / "in").unlink()
    daemon.pool.act(Release(), [job])
    assert daemon.until(job, JobStatus.HELD).value("HoldReasonCode") == 13


def test_a_bad_file_submits_nothing(daemon):
    file = daemon.submit_file("true", "queue 2\nrequirements = (")
    with pytest.raises(BadRequest, match=r"job0\.sub:\d+"):
        daemon.pool.submit(file)
    assert daemon.pool.jobs().jobs == daemon.pool.history().jobs == ()


def test_a_dry_run_needs_no_daemon(tmp_path):
    (tmp_path / "a.sub").write_text("executable = /bin/true\narguments = $(word)\nqueue 2")
    with EmbeddedPool(tmp_path / "none") as pool:
        jobs = pool.submit(tmp_path / "a.sub", {"word": "hi"}, dry_run=True).jobs
        assert [job.command for job in jobs] == ["true hi"] * 2
        assert "no daemon is running" in pool.snapshot().failures[0].problem
    assert not (tmp_path / "none").exists()


def test_history_is_bounded_and_newest_first(start_daemon):
    daemon = start_daemon("[pool]\nhistory_limit = 600\n" + ONE_MACHINE)
    daemon.submit("true", "hold = true", jobs=700)
    daemon.pool.act(Remove(), [JobId(1, proc) for proc in range(700)])
    wait_until(lambda: not daemon.pool.jobs().jobs)
    assert [job.id.proc for job in daemon.pool.history().jobs] == list(range(699, 99, -1))
    old = daemon.pool.history(constraint=parse("ProcId < 150"), limit=2)
    assert [job.id.proc for job in old.jobs] == [149, 148]


def test_a_job_that_waits_on_a_fifo_can_be_removed(daemon):
    job = daemon.submit("true", "output = out\nhold = true")
    (daemon.work / "out").unlink(missing_ok=True)
    os.mkfifo(daemon.work / "out")
    daemon.pool.act(Release(), [job])
    wait_until(lambda: daemon.job(job).ad.string("RemoteHost"))
    daemon.run("true")
    daemon.pool.act(Remove(), [job])
    assert daemon.until(job, JobStatus.REMOVED).integer("NumJobStarts") == 0


def test_a_job_that_names_no_memory_gets_what_it_uses(daemon):
    hog = f"{sys.executable} -c \"import time; held = b'x' * 200_000_000; time.sleep(999)\""
    job = daemon.submit(hog, "request_memory =")
    wait_until(lambda: daemon.job(job).ad.integer("MemoryProvisioned") == 256, "a larger slot")
    assert daemon.job(job).status is JobStatus.RUNNING


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (b"#!/bin/sh\r\ntrue\r\n", "Windows (CRLF) line endings"),
        (b"#!/no/such/python\n", "the interpreter that its #! line names is missing"),
        (b"true\n", "must begin with a #! line"),
    ],
)
def test_a_script_with_a_bad_first_line_is_held_with_the_cause(daemon, script, cause):
    file = daemon.submit_file("")
    file.with_suffix("").write_bytes(script)
    job = daemon.pool.submit(file).jobs[0].id
    assert cause in daemon.until(job, JobStatus.HELD).string("HoldReason")


def test_why_gives_the_limit_that_a_job_with_no_request_went_over(start_daemon, cli):
    daemon = start_daemon('[[machine]]\nname = "small"\ncpus = 1\nmemory = 150')
    hog = f"{sys.executable} -c \"import time; held = b'x' * 200_000_000; time.sleep(999)\""
    job = daemon.submit(hog, "request_memory =")
    limit = daemon.until(job, JobStatus.HELD).integer("MemoryProvisioned")
    assert f"RequestMemory of {limit} MB" in cli("--state", daemon.state, "why", job).out


def test_a_job_that_waits_to_open_a_fifo_still_hears_a_hold(start_daemon):
    daemon = start_daemon(ONE_MACHINE + 'vacate_time = "1 h"')
    os.mkfifo(daemon.work / "feed")
    job = daemon.submit("cat", "input = feed\noutput = out")
    daemon.until(job, JobStatus.RUNNING)
    daemon.pool.act(Hold(), [job])
    wait_until(lambda: "RunId" not in daemon.job(job).ad, "the run to end")
    daemon.pool.act(Release(), [job])
    (daemon.work / "feed").write_text("fed\n")
    assert daemon.lines("out") == ["fed"]


def test_disk_use_is_what_the_scratch_folder_holds_at_the_end(daemon):
    script = "cd $TMPDIR; mkdir d; head -c 3072000 /dev/urandom > d/f; sync d/f; ln -s /usr usr"
    assert 3000 <= daemon.run(script).integer("DiskUsage") < 4000
