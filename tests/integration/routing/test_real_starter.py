"""Containers, GPUs, URLs, checkpoints and larger retries, as HTCondor's own starter runs them."""

import pwd
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from scheduler_core.model import JobId, JobStatus
from tests.support.containers import APPTAINER_FOLDER, build_image, needs_apptainer
from tests.support.real_condor import HOME, point_at, running_pool
from tests.support.waiting import wait_until

GPUS = """
DetectedGPUs = "GPU-old, GPU-new"
GPU_old = [ id = "GPU-old"; Capability = 6.0; GlobalMemoryMb = 16000 ]
GPU_new = [ id = "GPU-new"; Capability = 8.0; GlobalMemoryMb = 4000 ]
"""
SETTINGS = f"""
SCHEDD_MIN_INTERVAL = 1
NEGOTIATOR_MIN_INTERVAL = 1
NEGOTIATOR_INTERVAL = 1
STARTER_INITIAL_UPDATE_INTERVAL = 1
STARTER_UPDATE_INTERVAL = 1
POLLING_INTERVAL = 1
use POLICY : HOLD_IF_MEMORY_EXCEEDED
use POLICY : HOLD_IF_DISK_EXCEEDED
SINGULARITY = {APPTAINER_FOLDER}/apptainer
SINGULARITY_RUN_TEST_BEFORE_JOB = false
SINGULARITY_TEST_SANDBOX = {HOME}/root/usr/libexec/condor/singularity_test_sandbox
"""
PLUGIN = r"""#!/bin/sh
if [ "$1" = -classad ]; then
    printf 'MultipleFileSupport = true\nPluginType = "FileTransfer"\nSupportedMethods = "own"\n'
    exit
fi
url=$(grep -o 'own://[^"]*' "$2")
echo "from $url" > "${url##*/}"
echo "[ TransferSuccess = true; TransferUrl = \"$url\" ]" > "$4"
"""
TRANSFERS = "should_transfer_files = yes\noutput = out\n"


@pytest.fixture(scope="module")
def equipped_condor(hidden_folder):
    (hidden_folder / "gpus").write_text(GPUS)
    inventory = f"MACHINE_RESOURCE_INVENTORY_GPUs = /bin/cat {hidden_folder}/gpus"
    with running_pool(SETTINGS + inventory) as pool:
        yield pool


@pytest.fixture
def condor(equipped_condor, monkeypatch):
    equipped_condor.clear_queue()
    return point_at(equipped_condor, monkeypatch)


@pytest.fixture(params=["spool = false", "spool = true"])
def either_router(condor, start_router, request):
    return start_router(condor, request.param)


@pytest.fixture
def web_folder(tmp_path):
    """A folder, and the URL under which it is served."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield tmp_path, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def output_of(router, job, name="out"):
    at_rest = (JobStatus.COMPLETED, JobStatus.HELD)
    wait_until(lambda: router.daemon.job(job).status in at_rest, f"job {job} to end")
    ad = router.daemon.job(job).ad
    assert (ad.string("HoldReason"), ad.integer("ExitCode", -1)) == ("", 0)
    return router.daemon.lines(name)


@needs_apptainer
def test_a_job_runs_in_its_container(either_router):
    router = either_router
    build_image(router.work)
    job = router.submit("cat /in-image; id -u", f"{TRANSFERS}container_image = {router.work}/root")
    assert output_of(router, job) == ["in the image", str(pwd.getpwnam("alice").pw_uid)]


def test_each_job_gets_a_gpu_that_fits(router):
    wishes = {"gpus_minimum_capability = 7.5": "GPU-new", "gpus_minimum_memory = 8 GB": "GPU-old"}
    for wish, device in wishes.items():
        settings = f"request_gpus = 1\n{wish}\noutput = {device}"
        job = router.submit("echo $_CONDOR_AssignedGPUs", settings)
        assert output_of(router, job, device) == [device]


def test_urls_are_fetched_by_htcondors_plugin_and_by_the_jobs_own(either_router, web_folder):
    router = either_router
    folder, url = web_folder
    (folder / "a").write_text("from the web\n")
    (router.work / "plugin").write_text(PLUGIN)
    (router.work / "plugin").chmod(0o755)
    settings = f"{TRANSFERS}transfer_input_files = {url}/a, own://b\ntransfer_plugins = own=plugin"
    job = router.submit("cat a b", settings)
    missing = router.submit("true", f"{TRANSFERS}transfer_input_files = {url}/b?token=secret")
    ad = router.daemon.until(missing, JobStatus.HELD)
    assert output_of(router, job) == ["from the web", "from own://b"]
    assert ad.integer("HoldReasonCode") == 13
    assert f"{url}/b" in ad.string("HoldReason")
    assert "secret" not in ad.string("HoldReason")


def test_a_checkpoint_survives_an_eviction_there(either_router, condor):
    router = either_router
    starts = router.work / "starts"
    script = f"""
        [ -e state ] || {{ echo first >> {starts}; echo saved > state; exit 85; }}
        cat state >> {starts}
        [ $(wc -l < {starts}) = 3 ] || exec sleep 600
    """
    settings = f"{TRANSFERS}checkpoint_exit_code = 85\ntransfer_checkpoint_files = state"
    job = router.submit(script, settings)
    router.daemon.lines("starts", 2)
    condor.run("condor_vacate_job", router.until_there(job, "RUNNING"))
    assert output_of(router, job, "starts") == ["first", "saved", "saved"]


def test_the_slots_values_and_our_id_are_filled_in(router, condor):
    condor.submit()
    settings = """
        arguments = $$(Machine) $$(Missing:none) $$([ClusterId * 10 + ProcId + TARGET.Cpus])
        output = out.$$([ClusterId]).$(Process)
    """
    job = JobId(router.submit('echo "$@"', settings, jobs=2).cluster, 1)
    assert output_of(router, job, f"out.{job}") == [f"localhost none {job.cluster * 10 + 2}"]


def test_a_job_that_outgrows_its_slot_there_runs_again_with_more(router):
    def submit(resource, grow, amounts):
        wait = f"grep -qx 'Request{resource} = {amounts[1]}' $_CONDOR_JOB_AD || {grow}"
        settings = f"request_{resource} = {amounts[0]}\nretry_request_{resource} = {amounts[1]}"
        return router.submit(wait, f"should_transfer_files = yes\n{settings}")

    jobs = [
        submit("Memory", "{ head -c 200M /dev/zero; sleep 600; } | tail", (128, 512)),
        submit("Disk", "{ head -c 20M /dev/zero > big; sleep 600; }", (2048, 65536)),
    ]
    for job in jobs:
        ad = router.daemon.until(job, JobStatus.COMPLETED)
        assert (ad.integer("ExitCode", -1), ad.integer("NumJobStarts")) == (0, 2)
