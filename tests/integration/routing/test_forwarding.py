"""What a handed-off job asked for, against what the real job got."""

import pytest

from scheduler_core.classad import Expr, read_ads, to_expr
from scheduler_core.classad.syntax.printer import print_tree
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
        # Requests are worked out here, where the job's earlier tries are known.
        wanted["RequestDisk"] = to_expr(ours.value("RequestDisk"))
        got = {name: theirs.get(f"{name}_RAW" if name in ROUNDED else name) for name in wanted}
        # condor_submit adds clauses of its own.
        assert printed(wanted.pop("Requirements")) in printed(got.pop("Requirements"))
        assert len(wanted) > 10
        assert {name: printed(expr) for name, expr in got.items()} == {
            name: printed(expr) for name, expr in wanted.items()
        }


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


def test_an_expression_over_the_jobs_id_means_our_id(router):
    router.condor.submit()
    router.condor.clear_queue()
    settings = '+Label = strcat(ClusterId, ".", MY.procid, " ProcId")\n+Theirs = TARGET.ProcId'
    job = JobId(router.submit("true", NEVER + settings, jobs=2).cluster, 1)
    theirs = remote_ad(router, job)
    assert theirs.integer("ClusterId") != job.cluster
    assert theirs.value("Label") == f"{job} ProcId"
    assert theirs["Theirs"] == Expr("TARGET.ProcId")


def test_a_long_list_of_hosts_still_matches_there(router):
    hosts = " || ".join(f'TARGET.Machine == "{name}"' for name in [*range(500), "localhost"])
    router.daemon.until(router.submit("true", f"requirements = {hosts}"), JobStatus.COMPLETED)
