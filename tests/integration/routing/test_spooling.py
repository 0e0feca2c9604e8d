"""A route that spools, to a schedd and a startd that cannot see the jobs' folder."""

import os
import signal
from contextlib import ExitStack

import pytest

from scheduler_core.model import JobId, JobStatus, Remove
from scheduler_core.policy.hold_codes import HoldCode
from tests.support.real_condor import point_at, running_pool
from tests.support.waiting import wait_until

QUICK = "SCHEDD_MIN_INTERVAL = 1\nNEGOTIATOR_MIN_INTERVAL = 1\nNEGOTIATOR_INTERVAL = 1\n"


@pytest.fixture(scope="module")
def distant_condor(hiding_config):
    with running_pool(QUICK + hiding_config) as pool:
        yield pool


@pytest.fixture
def condor(distant_condor, monkeypatch):
    distant_condor.clear_queue()
    return point_at(distant_condor, monkeypatch)


@pytest.fixture
def router(start_spooling_router):
    router = start_spooling_router()
    (router.work / "logs").mkdir()
    (router.work / "logs").chmod(0o777)
    return router


def written(router):
    """The text of each file that a job's owner has made."""
    files = (path for path in router.work.rglob("*") if path.is_file() and path.owner() != "root")
    return {str(path.relative_to(router.work)): path.read_text() for path in files}


@pytest.mark.each_release
def test_files_go_there_and_come_back_to_their_places(router, open_folder):
    for name in ("data/a", "contents/b", "stdin"):
        (router.work / name).parent.mkdir(exist_ok=True)
        (router.work / name).write_text(f"{name}\n")
    (open_folder / "c").write_text("by URL\n")
    open_folder.chmod(0o777)
    listed = router.submit(
        "cat - data/a b c; echo oops >&2; mkdir tree\n"
        "echo $1 | tee made$1 moved sent tree/$1; exit 3",
        f"""
        arguments = $(Process)
        input = stdin
        output = logs/out$(Process)
        error = {router.work}/logs/err$(Process)
        stream_output = true
        transfer_input_files = data, contents/, file://{open_folder}/c
        transfer_output_files = made$(Process), moved, sent, tree
        transfer_output_remaps = "moved = logs/$(Process); sent = file://{open_folder}/$(Process)"
        """,
        jobs=2,
    )
    unlisted = router.submit(
        f"ls {router.work.parent.parent} > seen; echo a; echo b >&2; kill -9 $$",
        "output = logs/both\nerror = logs/both",
    )
    jobs = listed, JobId(listed.cluster, 1), unlisted, router.submit("true")
    ads = [router.daemon.until(job, JobStatus.COMPLETED) for job in jobs]
    assert [ad.integer("ExitCode", -1) for ad in ads] == [3, 3, -1, 0]
    wanted = {"seen": "", "logs/both": "a\nb\n"}
    for n in "01":
        wanted |= dict.fromkeys((f"made{n}", f"logs/{n}", f"tree/{n}"), f"{n}\n")
        wanted[f"logs/out{n}"] = f"stdin\ndata/a\ncontents/b\nby URL\n{n}\n"
        wanted[f"logs/err{n}"] = "oops\n"
        assert (open_folder / n).read_text() == f"{n}\n"
    assert written(router) == wanted
    router.until_cleared()


def test_relative_paths_and_a_failed_jobs_streams_come_back(router):
    (router.work / "logs" / "in").write_text("input\n")
    nested = router.submit(
        "mkdir -p new/sub; cp logs/in new/sub/file; touch new/other",
        "preserve_relative_paths = true\ntransfer_input_files = logs/in\n"
        "transfer_output_files = new/sub/file",
    )
    failed = router.submit(
        "echo failed; touch unwanted; exit 1",
        "output = out\nwhen_to_transfer_output = on_success\n+JobSuccessExitCode = 0",
    )
    for job in (nested, failed):
        router.daemon.until(job, JobStatus.COMPLETED)
    assert written(router) == {"new/sub/file": "input\n", "out": "failed\n"}


def test_a_job_that_cannot_be_spooled_is_refused_or_held_with_the_cause(router):
    (router.work / "secret").touch(mode=0o600)
    (router.work / "my logs").mkdir()
    causes = {
        "should_transfer_files = no": "should_transfer_files",
        "output_directory = logs": "output_directory",
        "output = my logs/out": "my logs/out",
        'transfer_output_remaps = "a = my logs/a"': "my logs/a",
        "output = out.$$(Name)": "out.$$(Name)",
        "transfer_plugins = own = /bin/true": "/bin/true",
        "preserve_relative_paths = true\ntransfer_input_files = logs/\n"
        "transfer_output_files = ./logs/a": "input and output in logs/",
    }
    for settings, cause in causes.items():
        refused = router.try_submit("true", settings)
        assert refused.returncode
        assert cause in refused.stderr
    ad = router.daemon.until(router.submit("true", "transfer_input_files = secret"), JobStatus.HELD)
    assert ad.integer("HoldReasonCode") == HoldCode.NOT_HANDED_OFF
    assert "secret: (errno 13) Permission denied" in ad.string("HoldReason")
    router.until_cleared()


def test_htcondors_holds_come_back_with_what_output_there_is(router):
    missing = router.submit("echo said; echo 1 > a", "output = out\ntransfer_output_files = a, b")
    # This hold has the code 0, and a spooled job's first hold has none.
    unexpanded = router.submit("true", "arguments = $$(NoSuchAttribute)")
    assert router.daemon.until(missing, JobStatus.HELD).integer("HoldReasonCode") == 12
    assert written(router) == {"out": "said\n", "a": "1\n"}
    assert "NoSuchAttribute" in router.daemon.until(unexpanded, JobStatus.HELD).string("HoldReason")


def test_output_that_cannot_be_fetched_is_kept_until_the_job_is_removed(router, condor):
    (router.work / "logs").chmod(0o755)
    job = router.submit("echo precious", "output = logs/out")
    # The tool has other words for a folder.
    other = router.submit("mkdir a", f"initialdir = {router.work}/logs\ntransfer_output_files = a")
    assert "Permission denied" in router.daemon.until(other, JobStatus.HELD).string("HoldReason")
    router.pool.act(Remove(), [other])
    ad = router.daemon.until(job, JobStatus.HELD)
    remote = ad.string("GridJobId").split()[-1]
    assert ad.integer("HoldReasonCode") == HoldCode.OUTPUT_TRANSFER
    assert "logs/out: (errno 13) Permission denied" in ad.string("HoldReason")
    assert f"kept in the spool of job {remote} on localhost" in ad.string("HoldReason")
    router.daemon.end(signal.SIGKILL)
    router.daemon.start()
    router.daemon.until(router.submit("true"), JobStatus.COMPLETED)
    (router.work / "logs").chmod(0o777)
    condor.run("condor_transfer_data", remote, user="alice")
    assert written(router) == {"logs/out": "precious\n"}
    router.pool.act(Remove(), [job])
    router.until_cleared()


def test_transfers_that_hang_say_so_and_keep_no_other_user_waiting(router, cli):
    os.mkfifo(router.work / "pipe")
    (router.work / "pipe").chmod(0o666)
    (router.work / "in").touch()
    coming = router.submit("echo 1 > pipe", user="testuser")
    router.until_there(coming, "TRANSFERRING OUTPUT")
    with router.stalled_upload("in") as stall, ExitStack() as at_the_end:
        (download,) = wait_until(lambda: router.tools("condor_transfer_data"), "the download")
        at_the_end.callback(download.kill)
        going = router.submit("true", "transfer_input_files = in")
        stall()
        router.daemon.until(router.submit("true", user="bob"), JobStatus.COMPLETED)
        for job, said in ((going, "input files are being sent"), (coming, "being fetched")):
            answer = cli("--state", router.daemon.state, "why", job, "--json").json
            assert said in answer["headline"]
        router.pool.act(Remove(), [going])
        router.daemon.until(going, JobStatus.REMOVED)
