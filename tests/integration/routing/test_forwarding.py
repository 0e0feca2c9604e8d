"""What a handed-off job asked for, against what the real job got."""

import re

import pytest

from scheduler_core.classad import Expr, read_ads
from scheduler_core.classad.references import names_in
from scheduler_core.classad.syntax.printer import print_tree
from scheduler_core.files.submit.commands.resources import UNSTATED_DISK
from scheduler_core.model import JobId, JobStatus
from scheduler_core.policy.routing import is_forwarded

pytestmark = pytest.mark.each_release

NEVER = "requirements = TARGET.Memory > 9000000\n"
SETTINGS = {
    "nothing": "",
    "old syntax": 'arguments = run $(Process) it\'s \\"so\\"\nenvironment = A=$(Process);B=x y',
    "new syntax": "arguments = \"a 'b c' $(Process)\"\nenvironment = \"A='1 2' B=é\"",
    "files": """
        input = in
        output = out$(Process)
        error = err
        should_transfer_files = yes
        when_to_transfer_output = on_success
        transfer_executable = false
        transfer_input_files = in, other
        transfer_output_files = a, b$(Process)
        transfer_output_remaps = "a = c$(Process)"
        encrypt_input_files = in
        dont_encrypt_output_files = a
        stream_output = true
        transfer_error = false
        transfer_input = false
    """,
    "no output": 'transfer_output_files = ""',
    "shared files": "should_transfer_files = no\noutput = out\nerror = out",
    "resources": """
        request_cpus = 2
        request_disk = 3 GB
        request_gpus = $(Process)
        request_licences = 4
        rank = TARGET.Memory / 2
        concurrency_limits = db:2, web
    """,
    "stopping": """
        kill_sig = SIGINT
        remove_kill_sig = SIGQUIT
        hold_kill_sig = SIGUSR1
        job_max_vacate_time = 77
        want_graceful_removal = true
    """,
    "labels": r"""
        batch_name = "my batch"
        description = a # b
        project_name = physics
        +Path = "c:\dir\$(Process)"
        +Padded = "  x  "
        +Nested = [a = {1, "two", 3.5}; b = $(Process)]
        +Missing = undefined
    """,
}
#: For these, condor_submit makes much more than it is given, so the two ways are compared.
DERIVED = {
    "image file": "container_image = images/$(Process).sif\ntransfer_input_files = in",
    "image folder": "container_image = images/\ncontainer_target_dir = /srv",
    "image by URL": "container_image = file:///images/a.sif",
    "image left there": "container_image = /images/a.sif\ntransfer_container = false",
    "registry": "container_image = docker://a:$(Process)\nexecutable =",
    "docker image": "docker_image = a",
    "docker": "universe = docker\ndocker_image = a\ndocker_network_type = host\nexecutable =",
    "site's image": '+SingularityImage = "/images/a.sif"',
    "GPUs": """
        request_gpus = 2
        require_gpus = DeviceName != "old"
        gpus_minimum_capability = 7.5
        gpus_minimum_memory = 8 GB
    """,
    "URLs": """
        transfer_input_files = file:///in, own://in
        transfer_plugins = own = in
        output_destination = file:///out/$(Process)
        preserve_relative_paths = true
    """,
    "output folder": "output_directory = images",
    "checkpoints": """
        checkpoint_exit_code = 85
        transfer_checkpoint_files = a, b
        when_to_transfer_output = on_exit_or_evict
    """,
}
DERIVED_NAME = re.compile(
    r"Cmd|Universe|Want|Output|Transfer(?!InputSize)|Container|Docker|Singularity|GPUs|Checkpoint"
    r"|Relative"
)
#: We ask nothing of a slot's release, take no shared file system in place of a URL's plug-in, and
#: keep a site's image from slots whose runtime is broken.
DIFFERING_CLAUSES = {"condorversion", "my", "filesystemdomain", "singularityofflinereason"}
#: The schedd rounds these up, and keeps what it was given under NAME_RAW.
ROUNDED = ("DiskUsage", "ExecutableSize", "ImageSize")


def remote_ad(router, job):
    text = router.condor.run("condor_q", "-allusers", "-json", router.until_there(job))
    return read_ads(text, "condor_q").ads[0]


def printed(expr):
    return expr and print_tree(expr.tree)


@pytest.mark.parametrize("settings", SETTINGS.values(), ids=SETTINGS)
def test_each_forwarded_attribute_arrives(router, settings):
    for name in ("in", "other"):
        (router.work / name).touch()
    first = router.submit("true", NEVER + settings, jobs=2)
    for job in (first, JobId(first.cluster, 1)):
        theirs, ours = remote_ad(router, job), router.daemon.job(job).ad
        wanted = {name: expr for name, expr in ours.pairs() if is_forwarded(name)}
        if wanted["RequestDisk"] == UNSTATED_DISK:
            del wanted["RequestDisk"]
            assert theirs["RequestDisk"].literal is None, "it has the pool's default"
        got = {name: theirs.get(f"{name}_RAW" if name in ROUNDED else name) for name in wanted}
        # condor_submit adds clauses of its own.
        assert printed(wanted.pop("Requirements")) in printed(got.pop("Requirements"))
        assert len(wanted) > 10
        assert {name: printed(expr) for name, expr in got.items()} == {
            name: printed(expr) for name, expr in wanted.items()
        }


def test_the_remote_job_is_as_if_it_had_been_submitted_there(router, condor):
    (router.work / "images").mkdir()
    for name in ("in", "images/0.sif", "images/1.sif"):
        (router.work / name).touch()
    firsts = [router.submit("true", NEVER + settings, jobs=2) for settings in DERIVED.values()]
    for number, (case, first) in enumerate(zip(DERIVED, firsts, strict=True)):
        cluster = condor.submit((router.work / f"job{number}.sub").read_text(), None)
        direct = read_ads(condor.run("condor_q", "-json", f"{cluster}.1"), "condor_q").ads[0]
        handed = remote_ad(router, JobId(first.cluster, 1))
        names = [name for name, _ in direct.pairs() if DERIVED_NAME.search(name)]
        assert [(n, handed.value(n)) for n in names if n != "RequireGPUs"] == [
            (n, direct.value(n)) for n in names if n != "RequireGPUs"
        ], case
        differing = names_in(handed["Requirements"]) ^ names_in(direct["Requirements"])
        assert differing <= DIFFERING_CLAUSES, case


def test_keys_that_mean_nothing_on_one_machine_reach_htcondor(router):
    settings = "output = out\nstream_output = true\nencrypt_output_files = secret"
    theirs = remote_ad(router, router.submit("true", NEVER + settings))
    assert (theirs.value("StreamOut"), theirs.value("EncryptOutputFiles")) == (True, "secret")


@pytest.mark.parametrize(
    ("settings", "seen"),
    [
        ("arguments = run $(Process)", ["run", "1", ""]),
        ('arguments = it\'s \\"so\\"\nenvironment = A=x y;B=2', ["it's", '"so"', "x y"]),
        ("arguments = \"'a  b' '' c\"", ["a  b", "", "c", ""]),
        ('+Arguments = strcat("job ", ProcId)\n+Environment = "A=1"', ["job", "1", "1"]),
    ],
)
def test_the_process_gets_its_arguments_and_environment(router, settings, seen):
    script = 'printf "%s\\n" "$@" "$A"'
    job = JobId(router.submit(script, f"output = out$(Process)\n{settings}", jobs=2).cluster, 1)
    router.daemon.until(job, JobStatus.COMPLETED)
    assert router.daemon.lines("out1") == seen


def test_on_success_brings_back_no_files_of_a_job_that_failed(router):
    settings = "should_transfer_files = yes\nwhen_to_transfer_output = on_success\n"
    settings += "arguments = $(Process)\n+JobSuccessExitCode = 1"
    first = router.submit("touch made$1; exit $1", settings, jobs=2)
    for job in (first, JobId(first.cluster, 1)):
        router.daemon.until(job, JobStatus.COMPLETED)
    assert [path.name for path in router.work.glob("made*")] == ["made1"]


def test_an_expression_over_the_jobs_id_means_our_id(router):
    router.condor.submit()
    router.condor.clear_queue()
    settings = '+Label = strcat(ClusterId, ".", MY.procid, " ProcId")\n+Theirs = TARGET.ProcId'
    settings += '\n+Later = "ProcId $$([ProcId + 1]) $$(ProcId) $$([ProcId +]) $$([TARGET.ProcId])"'
    job = JobId(router.submit("true", NEVER + settings, jobs=2).cluster, 1)
    theirs = remote_ad(router, job)
    assert theirs.integer("ClusterId") != job.cluster
    assert theirs.value("Label") == f"{job} ProcId"
    assert (
        theirs.value("Later") == "ProcId $$([1 + 1]) $$(ProcId) $$([ProcId +]) $$([TARGET.ProcId])"
    )
    assert theirs["Theirs"] == Expr("TARGET.ProcId")


def test_a_long_list_of_hosts_still_matches_there(router):
    hosts = " || ".join(f'TARGET.Machine == "{name}"' for name in [*range(500), "localhost"])
    router.daemon.until(router.submit("true", f"requirements = {hosts}"), JobStatus.COMPLETED)
