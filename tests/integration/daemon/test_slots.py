"""What a job learns of its slot, which GPU it gets, and how much disk it may use."""

import subprocess

import pytest

from scheduler_core.classad import load_ads
from scheduler_core.forecast.forecaster import Forecaster
from scheduler_core.model import JobStatus, Release
from tests.support.embedded import ONE_MACHINE, UNTIL_LET_GO
from tests.support.waiting import wait_until

QUICK = "[pool]\nusage_interval = 0.1\n"
#: It prints what the manual of nvidia-smi describes. No real GPU was at hand.
NVIDIA_SMI = """#!/bin/sh
[ $# = 0 ] && echo '| Driver Version: 550.54.15   CUDA Version: 12.4 |' && exit
[ "$2" = --format=csv,noheader,nounits ] || exit 2
row() { echo "${query#--query-gpu=}" | sed "s/,/, /g; s/index/$1/; s/uuid/GPU-$2/; s/name/$3/
    s/compute_cap/$4/; s/memory.total/$5/; s/driver_version/550.54.15/"; }
query=$1
row 0 aa11 'Tesla T4' 7.5 15360
row 1 bb22 'NVIDIA A100-SXM4-40GB' 8.0 40960
row 2 cc33 'NVIDIA GB10' 12.1 '[N\\/A]'
"""
SHOW_GPUS = 'echo "$CUDA_VISIBLE_DEVICES $CUDA_DEVICE_ORDER"'


@pytest.fixture
def with_gpus(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text(NVIDIA_SMI)
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")


def test_a_job_reads_its_own_ad_and_its_slots(daemon):
    script = 'cp "$_CONDOR_JOB_AD" job; cp "$_CONDOR_SCRATCH_DIR/.machine.ad" slot'
    for settings in ("", "should_transfer_files = yes"):
        job = daemon.run(script, f'+Note = "a \\"b\\" é"\nrequest_cpus = 2\n{settings}')
        (own,), (slot,) = (load_ads(daemon.work / name).ads for name in ("job", "slot"))
        assert (own.value("ClusterId"), own.value("Note")) == (job.value("ClusterId"), 'a "b" é')
        assert (slot.value("Name"), slot.value("Cpus")) == ("slot1_1@node1", 2)
    assert not list(daemon.work.glob(".*"))
    wait_until(lambda: not list(daemon.state.glob("scratch/*")), "the scratch folders to go")


def test_match_macros_take_their_values_from_the_slot(daemon, cli):
    (daemon.work / "node1.in").write_text("mine\n")
    job = daemon.submit(
        'echo "$@"; cat node1.in; [ "$WHERE" = "$PWD/x" ] && echo scratch',
        "arguments = $$(Memory) $$([TARGET.Memory * 2 + ProcId]) $$(Rack:none) $$(DOLLARDOLLAR)\n"
        "transfer_input_files = $$(Machine).in\noutput = $$(Machine).out\n"
        "environment = WHERE=$$(CondorScratchDir)/x",
    )
    daemon.until(job, JobStatus.COMPLETED)
    assert cli("--state", daemon.state, "tail", job).out == "128 256 none $$\nmine\nscratch\n"


def test_match_macros_are_expanded_in_expressions_and_lists(daemon):
    settings = '+A = strcat("$$(Machine)", "-$$([strcat(\\"x\\", 1)])")\n+B = {"$$(Cpus)", 2}'
    daemon.run('cp "$_CONDOR_JOB_AD" job', settings)
    (own,) = load_ads(daemon.work / "job").ads
    assert (own.value("A"), own.value("B")) == ("node1-x1", ("1", 2))


@pytest.mark.parametrize(("count", "words"), [(201, "more than 200"), (150, "1,000,000")])
def test_a_job_with_too_much_to_expand_is_held(daemon, cli, count, words):
    job = daemon.submit("true", f'+Big = "{"x" * 9000}"\n+Many = "{"$$([Big])" * count}"')
    daemon.until(job, JobStatus.HELD)
    assert words in cli("--state", daemon.state, "why", job).out


def test_a_match_macro_with_no_value_holds_the_job_until_it_has_one(daemon, cli):
    job = daemon.submit('echo "$1"', "arguments = $$(Rack)\noutput = out")
    daemon.until(job, JobStatus.HELD)
    assert "$$(Rack) could not be expanded" in cli("--state", daemon.state, "why", job).out
    daemon.pool.replace_policy(ONE_MACHINE + 'attributes = { Rack = "r7" }')
    daemon.pool.act(Release(), [job])
    assert daemon.lines("out") == ["r7"]


@pytest.mark.parametrize(
    ("gpus", "settings", "given"),
    [
        ("gpus = 3", "gpus_minimum_memory = 20 GB", "1"),
        ("gpus = 3", "request_gpus = 2\ngpus_minimum_capability = 8", "1,2"),
        ("gpus = [2]", "gpus_minimum_runtime = 12.4", "2"),
        ('gpus = ["GPU-aa", "GPU-cc33"]', 'require_gpus = regexp("GB10", DeviceName)', "GPU-cc33"),
        ("gpus = [{ Capability = 9 }, 1]", "gpus_maximum_capability = 8.6", "1"),
        (None, "gpus_minimum_capability = 12", "2"),
    ],
)  # fmt: skip
def test_a_job_gets_a_gpu_that_suits_it(with_gpus, start_daemon, gpus, settings, given):
    daemon = start_daemon(ONE_MACHINE + gpus if gpus else "")
    daemon.run(SHOW_GPUS, f"request_gpus = 1\noutput = out\n{settings}")
    assert daemon.lines("out") == [f"{given} PCI_BUS_ID"]


def test_a_job_sees_no_gpu_before_nvidia_smi_has_answered(with_gpus, start_daemon, tmp_path):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\nexec sleep 8")
    daemon = start_daemon("")
    daemon.run('echo "${CUDA_VISIBLE_DEVICES-all}."', "output = out")
    assert daemon.lines("out") == ["."]


def test_why_and_the_forecast_know_each_gpu(with_gpus, start_daemon, cli):
    daemon = start_daemon("")

    def why(job):
        return cli("--state", daemon.state, "why", job, "--json").json

    never = why(daemon.submit("true", "request_gpus = 1\ngpus_minimum_memory = 80 GB"))
    assert never["verdict"] == "never"
    assert "GlobalMemoryMb" in never["headline"]
    settings = "request_gpus = 1\ngpus_minimum_memory = 20 GB\nbatch_name = training"
    for _ in range(5):
        daemon.run("true", settings)
    first, second = (daemon.submit(UNTIL_LET_GO, settings) for _ in range(2))
    daemon.until(first, JobStatus.RUNNING)
    assert why(second)["verdict"] == "waiting"
    assert Forecaster(daemon.pool).forecast().of(second).start


def test_a_job_that_outgrows_the_disk_that_it_stated_is_held(start_daemon, cli):
    daemon = start_daemon(QUICK + ONE_MACHINE)
    script = f'head -c 5000000 /dev/zero > "$TMPDIR/big"; {UNTIL_LET_GO}'
    unstated, stated = (daemon.submit(script, each) for each in ("", "request_disk = 2 MB"))
    retried = daemon.submit(script, "request_disk = 2 MB\nretry_request_disk = 3 MB, 8 MB")
    ad = daemon.until(stated, JobStatus.HELD)
    assert (ad.value("HoldReasonCode"), ad.value("HoldReasonSubCode")) == (34, 104)
    why = cli("--state", daemon.state, "why", stated, "--json").json
    assert "RequestDisk" in str(why["causes"][0]["fix"]["edits"])
    wait_until(lambda: daemon.job(unstated).ad.integer("DiskUsage") > 4000)
    wait_until(lambda: daemon.job(retried).ad.integer("NumJobStarts") == 3)
    daemon.let_go()
    assert daemon.until(unstated, JobStatus.COMPLETED).value("NumJobStarts") == 1
    assert daemon.until(retried, JobStatus.COMPLETED).value("RequestDisk") == 8192


@pytest.fixture
def small_disk(tmp_path):
    (folder := tmp_path / "small").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=40m", "none", folder]).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def test_a_job_that_stated_no_disk_is_held_when_it_nearly_fills_it(small_disk, start_daemon):
    daemon = start_daemon(f'{QUICK}scratch = "{small_disk}"\n{ONE_MACHINE}')
    small = daemon.submit(f'head -c 1200000 /dev/zero > "$TMPDIR/a"; {UNTIL_LET_GO}')
    wait_until(lambda: daemon.job(small).ad.integer("DiskUsage") > 1000)
    large = daemon.submit(f'head -c 38000000 /dev/zero > "$TMPDIR/a"; {UNTIL_LET_GO}')
    assert "nearly exhausted the disk" in daemon.until(large, JobStatus.HELD).string("HoldReason")
    daemon.let_go()
    daemon.until(small, JobStatus.COMPLETED)


def test_a_large_folder_has_not_grown_just_because_the_daemon_restarted(small_disk, start_daemon):
    daemon = start_daemon(f'{QUICK}scratch = "{small_disk}"\n{ONE_MACHINE}')
    job = daemon.submit(f'head -c 9000000 /dev/zero > "$TMPDIR/a"; {UNTIL_LET_GO}')
    wait_until(lambda: daemon.job(job).ad.integer("DiskUsage") > 8790)
    daemon.end()
    (small_disk / "other").write_bytes(bytes(29_000_000))
    later = daemon.start().submit(f'head -c 1200000 /dev/zero > "$TMPDIR/a"; {UNTIL_LET_GO}')
    wait_until(lambda: daemon.job(later).ad.integer("DiskUsage") > 1000)
    daemon.let_go()
    daemon.until(job, JobStatus.COMPLETED)


def test_doctor_says_when_jobs_have_no_cgroups(daemon, cli):
    ran = cli("--state", daemon.state, "doctor", "--json")
    assert (ran.status, [finding["rule"] for finding in ran.json]) == (0, ["no-cgroups"])


def test_a_factory_is_seen_waited_for_and_removed_whole(daemon, cli):
    state = ("--state", daemon.state)
    daemon.submit(UNTIL_LET_GO, "max_materialize = 2", jobs=5)
    daemon.submit("exec sleep 600", "max_idle = 1\nrequirements = false", jobs=9)
    daemon.end()
    snapshot = daemon.start().pool.snapshot()
    assert (len(snapshot.jobs), [each.unmade for each in snapshot.factories]) == (3, [3, 8])
    assert cli(*state, "rm", "2", "--yes").status == 0
    daemon.let_go()
    assert cli(*state, "wait", "1.4", "1").status == 0
    assert len(daemon.pool.history().jobs) == 6
    assert not daemon.pool.jobs().factories
