"""Transfers lose nothing: neither the user's originals, nor an earlier result, nor the new one."""

import os
import re
import resource
import shutil
import signal
import stat
import sys
from pathlib import Path

import psutil
import pytest

from scheduler_core.model import Hold, JobStatus, Release, Remove
from tests.support.embedded import UNTIL_LET_GO, is_alive
from tests.support.waiting import wait_until

TRANSFER = "should_transfer_files = yes\n"


def kept_folder(ad):
    return Path(re.search(r"kept in (\S+) until", ad.string("HoldReason"))[1])


@pytest.mark.parametrize(
    ("settings", "made", "old"),
    [
        ("", "result", "result"),
        ("transfer_output_files = out", "out/result", "out/result"),
        ("transfer_output_files = out/", "out/result", "result"),
        ('transfer_output_remaps = "result = out/other"', "result", "out/other"),
        ('transfer_output_remaps = "result = out"', "result", "out/result"),
    ],
)
def test_a_copy_that_breaks_off_leaves_the_old_result_and_keeps_the_new(
    daemon, settings, made, old
):
    (daemon.work / "out").mkdir()
    (daemon.work / old).write_text("the old result")
    # The job lifts the limit for itself, so only the transfer runs out of room.
    limit = (100_000, resource.RLIM_INFINITY)
    resource.prlimit(daemon.worker_pid(), resource.RLIMIT_FSIZE, limit)
    script = f"ulimit -S -f unlimited; mkdir out; head -c 300000 /dev/zero > {made}"
    ad = daemon.until(daemon.submit(script, TRANSFER + settings), JobStatus.HELD)
    assert ad.value("HoldReasonCode") == 12
    assert (daemon.work / old).read_text() == "the old result"
    assert (kept_folder(ad) / made).stat().st_size == 300_000
    assert list(daemon.work.rglob(".*")) == []


@pytest.mark.parametrize("action", [Release(), Remove()])
def test_undelivered_results_stay_across_restarts_until_a_release_or_removal(daemon, action):
    job = daemon.submit("echo 42 > result", 'transfer_output_remaps = "result = later/result"')
    kept = kept_folder(daemon.until(job, JobStatus.HELD))
    daemon.end()
    daemon.start().run("true")
    assert (kept / "result").read_text() == "42\n"
    assert "remove it when done" not in daemon.log.read_text()
    (daemon.work / "later").mkdir()
    daemon.pool.act(action, [job])
    wait_until(lambda: not daemon.pool.jobs().jobs)
    wait_until(lambda: not [*daemon.state.glob("runs/*"), *daemon.state.glob("scratch/*")])
    assert (daemon.work / "later/result").exists() is (action == Release())


def test_undelivered_results_outlast_the_queue_that_knew_of_them(daemon):
    job = daemon.submit("echo 42 > result", "transfer_output_files = result, absent")
    kept = kept_folder(daemon.until(job, JobStatus.HELD))
    daemon.end(signal.SIGTERM)
    (daemon.state / "queue.db").unlink()
    daemon.start().run("true")
    assert (kept / "result").read_text() == "42\n"
    assert f"{kept} has the results of run" in daemon.log.read_text()


def test_results_are_kept_if_the_initial_directory_has_gone(daemon):
    (daemon.work / "iwd").mkdir()
    script = 'rmdir "$_CONDOR_JOB_IWD"; echo 42 > result'
    job = daemon.submit(script, f"{TRANSFER}initialdir = {daemon.work}/iwd")
    assert (kept_folder(daemon.until(job, JobStatus.HELD)) / "result").read_text() == "42\n"


def test_a_job_that_is_held_already_still_says_where_its_results_are(daemon):
    job = daemon.submit(
        f"echo $PPID >> {daemon.work}/pids; {UNTIL_LET_GO}", "transfer_output_files = absent"
    )
    daemon.until(job, JobStatus.RUNNING)
    # With the worker stopped, the daemon does not hear of the end until after the hold.
    worker = psutil.Process(daemon.worker_pid())
    worker.suspend()
    daemon.let_go()
    wait_until(lambda: not is_alive(daemon.pids("pids")[0]))
    daemon.pool.act(Hold("wait"), [job])
    worker.resume()
    wait_until(lambda: "RunId" not in daemon.job(job).ad, "the run to end")
    ad = daemon.job(job).ad
    assert ad.string("HoldReason").startswith("wait")
    assert kept_folder(ad).is_dir()


def test_a_result_goes_through_a_link_and_keeps_its_mode(daemon):
    (daemon.work / "elsewhere").write_text("old")
    (daemon.work / "result").symlink_to("elsewhere")
    daemon.run("echo new > result; chmod 750 result", TRANSFER)
    assert (daemon.work / "result").is_symlink()
    assert daemon.lines("elsewhere") == ["new"]
    assert stat.S_IMODE((daemon.work / "elsewhere").stat().st_mode) == 0o750


def test_a_result_never_takes_the_place_of_a_special_file(daemon):
    os.mkfifo(daemon.work / "result")
    daemon.until(daemon.submit("echo new > result", TRANSFER), JobStatus.HELD)
    assert (daemon.work / "result").is_fifo()


def test_a_stream_that_cannot_be_opened_leaves_the_other_as_it_was(daemon):
    (daemon.work / "logs").mkdir()
    job = daemon.submit("echo new", "output = out\nerror = logs/err\nhold = true")
    (daemon.work / "out").write_text("the old result\n")
    (daemon.work / "logs").rmdir()
    daemon.pool.act(Release(), [job])
    daemon.until(job, JobStatus.HELD)
    assert daemon.lines("out") == ["the old result"]
    (daemon.work / "logs").mkdir()
    daemon.pool.act(Release(), [job])
    daemon.until(job, JobStatus.COMPLETED)
    assert daemon.lines("out") == ["new"]


def test_a_job_changes_only_its_own_copies(daemon):
    (daemon.work / "data").mkdir()
    (daemon.work / "original").write_text("as it was")
    for link in ("link", "data/link"):
        (daemon.work / link).symlink_to(daemon.work / "original")
    script = 'for file in ./job0 "$0" link data/link; do echo "# changed" >> $file; done'
    file = daemon.submit_file(
        script, 'transfer_input_files = link, data\ntransfer_output_remaps = "link = new"'
    )
    before = (daemon.work / "job0").read_text()
    daemon.until(daemon.pool.submit(file).jobs[0].id, JobStatus.COMPLETED)
    assert (daemon.work / "job0").read_text() == before
    assert (daemon.work / "original").read_text() == "as it was"
    assert daemon.lines("new") == ["as it was# changed"]


def test_a_binary_is_copied_too(daemon):
    shell = Path(shutil.copy("/bin/sh", daemon.work / "shell"))
    script = "echo x > new && mv new $0 && echo y > shell"
    ad = daemon.run("", f"""{TRANSFER}executable = {shell}\narguments = "-c '{script}'" """)
    assert ad.value("ExitCode") == 0
    assert shell.read_bytes() == Path("/bin/sh").read_bytes()


def test_a_transferred_interpreter_finds_what_lies_beside_it(daemon):
    code = "import os, lark; print(os.readlink(''/proc/self/exe''))"
    daemon.run(
        "", f"""{TRANSFER}executable = {sys.executable}\narguments = "-c '{code}'"\noutput = out"""
    )
    assert daemon.lines("out") == [os.path.realpath(sys.executable)]
