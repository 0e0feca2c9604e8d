"""Jobs in containers, through a real Apptainer, with images that are built here."""

import os
import pwd
import signal
import socket
import tempfile
from pathlib import Path

import pytest

from scheduler_core.model import JobStatus, Remove, Vacate
from tests.support.containers import (
    PATH_WITH_APPTAINER,
    build_image,
    needs_apptainer,
    registry_files,
)
from tests.support.embedded import ONE_MACHINE, is_alive
from tests.support.proxies import write_proxy
from tests.support.shared_pool import SHARED, submit_as_alice
from tests.support.waiting import wait_until

pytestmark = needs_apptainer


@pytest.fixture(scope="module")
def image():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        yield build_image(Path(folder))


@pytest.fixture(autouse=True)
def _apptainer_on_the_path(monkeypatch):
    monkeypatch.setenv("PATH", PATH_WITH_APPTAINER)


def has_left_nothing(daemon):
    return not [*daemon.state.glob("runs/*"), *daemon.state.glob("scratch/*")]


@pytest.mark.parametrize("name", ["image.sif", "root/"])
def test_a_job_runs_in_its_image_with_its_scratch_folder_and_nothing_else(daemon, image, name):
    (daemon.work / "in").write_text("the input\n")
    script = (
        'cat /in-image in; [ "$PWD $PWD" = "$_CONDOR_SCRATCH_DIR $HOME" ] && echo bound\n'
        f'[ -e {daemon.config} ] || echo hidden; echo "$1|$ODD"; echo t > /tmp/t\n'
        "echo result > made; exit 3"
    )
    settings = f"container_image = {image.parent}/{name}\ntransfer_input_files = in\noutput = out\n"
    settings += "arguments = \"'$(DOLLAR)(id) `id`'\"\nenvironment = \"ODD='a,b $(DOLLAR)HOME'\""
    assert daemon.run(script, settings).value("ExitCode") == 3
    said = ["in the image", "the input", "bound", "hidden", "$(id) `id`|a,b $HOME"]
    assert (daemon.lines("out"), daemon.lines("made")) == (said, ["result"])
    assert not list(daemon.work.glob(".*"))
    wait_until(lambda: has_left_nothing(daemon))


def test_signals_and_usage_are_the_jobs_own(daemon, image):
    busy = "i=0; while [ $i -lt 200000 ]; do i=$((i+1)); done"
    ad = daemon.run(f"{busy}; kill -SEGV $$", f"container_image = {image}")
    assert (ad.value("ExitBySignal"), ad.value("ExitSignal")) == (True, signal.SIGSEGV)
    assert ad.number("RemoteUserCpu") > 0.1


def test_a_vacate_reaches_the_job_and_a_removal_leaves_nothing(daemon, image):
    script = 'trap "echo told > state; exit 85" USR1; cat state; echo $$; sleep 600 & wait'
    settings = f"container_image = {image}\nkill_sig = SIGUSR1\ncheckpoint_exit_code = 85\n"
    job = daemon.submit(script, settings + "output = out\ntransfer_checkpoint_files = .")
    daemon.lines("out")
    daemon.pool.act(Vacate(), [job])
    first, told, second = daemon.lines("out", 3)
    assert told == "told"
    assert not is_alive(int(first))
    daemon.pool.act(Remove(), [job])
    wait_until(lambda: has_left_nothing(daemon) and not is_alive(int(second)))


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ("container_target_dir = /srv\narguments = -c 'echo$IFS$PWD$IFS$TMPDIR'", "/srv /srv"),
        ("should_transfer_files = no\ntransfer_container = false\narguments = here", "iwd"),
        ("mount_under_scratch = /work\narguments = -c 'cd$IFS/work&&echo$IFS$PWD'", "/work"),
    ],
)
def test_where_the_job_finds_itself(daemon, image, settings, said):
    (daemon.work / "here").write_text("echo iwd\n")
    program = "executable = sh\ntransfer_executable = false\noutput = out\n"
    daemon.run("", f"container_image = {image}\n{program}{settings}".replace("'", ""))
    assert daemon.lines("out") == [said]


def test_an_image_comes_from_a_url_or_is_named_as_sites_do(daemon, image, web):
    web.files["/my.sif"] = image.read_bytes()
    of_sites = (f'+SingularityImage = "{each}"' for each in (image, f"{web.url}/my.sif"))
    for settings in (f"container_image = {web.url}/my.sif?t=1", *of_sites):
        daemon.run("cat /in-image", f"{settings}\noutput = out")
        assert daemon.lines("out") == ["in the image"]
    assert not (daemon.work / "my.sif").exists()


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ("universe = docker\ndocker_image = {}\nexecutable =", "entry default"),
        (
            "universe = docker\ndocker_image = {}\nexecutable = x\ntransfer_executable = 0",
            "entry x",
        ),
        ("universe = docker\ndocker_image = {}\ndocker_override_entrypoint = true", "from-image"),
        ("container_image = docker://{}", "from-image"),
    ],
)
def test_a_docker_image_is_pulled_from_its_registry(daemon, image, web, tmp_path, settings, said):
    config = {"Entrypoint": ["echo", "entry"], "Cmd": ["default"], "Env": ["MARK=from-image"]}
    web.files |= registry_files(image.with_name("root"), "lab/tool", **config)
    certificate = web.use_tls(tmp_path)
    own = f"\noutput = out\nenvironment = HOME={tmp_path};SSL_CERT_FILE={certificate}"
    daemon.run("echo $MARK", settings.format(f"{web.address}/lab/tool") + own)
    assert daemon.lines("out") == [said]


@pytest.mark.parametrize(
    ("settings", "code", "words"),
    [
        ("container_image = absent.sif", 45, "absent.sif"),
        ("container_image = job0", 45, "job0"),
        ("container_image = docker://{web}/absent", 35, "/absent"),
        ("container_image = {image}\nexecutable = perl\ntransfer_executable = 0", 6, "perl"),
    ],
)
def test_a_container_that_cannot_start_holds_the_job(
    daemon, image, web, cli, settings, code, words
):
    settings = settings.format(image=image, web=web.address)
    job = daemon.submit("true", f"{settings}\nenvironment = HOME={daemon.work}")
    ad = daemon.until(job, JobStatus.HELD)
    assert (ad.value("HoldReasonCode"), ad.value("NumJobStarts")) == (code, 0)
    assert words in cli("--state", daemon.state, "why", job).out


def test_a_script_whose_interpreter_the_image_lacks_is_held(daemon, image):
    (daemon.work / "script").write_text("#!/usr/bin/perl -w\n")
    job = daemon.submit("", f"container_image = {image}\nexecutable = {daemon.work}/script")
    assert "'/usr/bin/perl': No such" in daemon.until(job, JobStatus.HELD).string("HoldReason")


def test_a_pull_from_a_silent_registry_ends(start_daemon):
    daemon = start_daemon(ONE_MACHINE + "[transfer]\ntime_limit = 1")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        settings = f"container_image = docker://127.0.0.1:{silent.getsockname()[1]}/tool"
        job = daemon.submit("true", f"{settings}\nenvironment = HOME={daemon.work}")
        ad = daemon.until(job, JobStatus.HELD)
    assert ad.value("HoldReasonCode") == 35
    assert "timed out after 1 s" in ad.string("HoldReason")


def test_in_a_shared_pool_the_container_is_its_owners(shared_folder, start_daemon, image):
    daemon = start_daemon(SHARED, folder=shared_folder)
    size_kb = image.stat().st_size // 1024
    script = 'id -u; cat /in-image; echo "$PWD" > made'
    job = submit_as_alice(daemon, script, f"container_image = {image}\noutput = out")
    assert daemon.until(job, JobStatus.COMPLETED).integer("DiskUsage") < size_kb + 500
    assert daemon.lines("out") == [str(pwd.getpwnam("alice").pw_uid), "in the image"]
    wait_until(lambda: not os.path.exists(daemon.lines("made")[0]), "the scratch folder to go")


@pytest.mark.parametrize(
    ("apptainer", "words"),
    [(None, "not on the daemon's PATH"), ("echo no user namespaces >&2; exit 1", "no user namesp")],
)
def test_without_a_working_runtime_the_job_waits_and_why_says_so(
    start_daemon, image, monkeypatch, tmp_path, cli, apptainer, words
):
    program = tmp_path / "bin" / "apptainer"
    program.parent.mkdir()
    if apptainer:
        program.write_text(f"#!/bin/sh\n{apptainer}\n")
        program.chmod(0o755)
    for name in ("du", "chmod", "rm"):
        (program.parent / name).symlink_to(f"/usr/bin/{name}")
    monkeypatch.setenv("PATH", str(program.parent))
    daemon = start_daemon()
    job = daemon.submit("true", f"container_image = {image}")
    why = ("--state", daemon.state, "why", job, "--json")
    wait_until(lambda: words in cli(*why).json["headline"], "the reason")
    assert cli(*why).json["verdict"] == "never"
    program.write_text(f'#!/bin/sh\nPATH={PATH_WITH_APPTAINER} exec apptainer "$@"\n')
    program.chmod(0o755)
    daemon.process.send_signal(signal.SIGHUP)
    daemon.until(job, JobStatus.COMPLETED)


def test_a_job_finds_its_proxy_inside_a_container_and_outside(daemon, image):
    text = write_proxy(daemon.work / "proxy")
    for settings in ("", "should_transfer_files = yes", f"container_image = {image}"):
        daemon.run(
            'cat "$X509_USER_PROXY" proxy', f"x509userproxy = proxy\noutput = out\n{settings}"
        )
        assert (daemon.work / "out").read_text() == text * 2
