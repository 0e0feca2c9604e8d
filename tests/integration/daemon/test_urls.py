"""Input from URLs and output to them: built in, and through HTCondor's plug-ins."""

import base64
import os

import pytest

from scheduler_core.model import JobStatus
from tests.support.embedded import ONE_MACHINE
from tests.support.real_condor import HOME
from tests.support.shared_pool import SHARED, as_user, submit_as_alice
from tests.support.web_server import CUT_SHORT, HANG

IMPATIENT = ONE_MACHINE + "[transfer]\nstall_timeout = 0.2\n"
TOKEN = "s3cr3t-token"
#: A plug-in of the first protocol, for `kv://NAME`, which is that file in its job's folder.
OLD_PLUGIN = """#!/bin/sh
[ "$1" = -classad ] && echo 'SupportedMethods = "kv"' && exit
from=$(echo "$1" | sed "s|^kv:/|$_CONDOR_JOB_IWD|")
to=$(echo "$2" | sed "s|^kv:/|$_CONDOR_JOB_IWD|")
cp "$from" "$to"
"""


def plugin(daemon, body):
    """The settings for a job's own plug-in of the second protocol."""
    (daemon.work / "plugin").write_text(f"#!/bin/sh\n{body}\n")
    return "transfer_plugins = kv = plugin\n"


def test_inputs_are_fetched_and_outputs_sent(daemon, web):
    web.files["/data/a.txt"] = b"from the web\n"
    (daemon.work / "b c").write_text("from a file\n")
    url = web.url.replace("//", "//carol:pass%40word@")
    daemon.run(
        "cat a.txt b%20c > both; mkdir d; echo 1 > d/one; echo 2 > two",
        f"transfer_input_files = {url}/data/a.txt?token={TOKEN}, file://{daemon.work}/b%20c\n"
        f"transfer_output_files = both, d, two\noutput_destination = {web.url}/out/?t=1\n"
        f'transfer_output_remaps = "two = ignored"',
    )
    login = f"Basic {base64.b64encode(b'carol:pass@word').decode()}"
    assert web.requests == [(f"/data/a.txt?token={TOKEN}", login)]
    assert web.files["/out/both?t=1"] == b"from the web\nfrom a file\n"
    assert (web.files["/out/d/one?t=1"], web.files["/out/two?t=1"]) == (b"1\n", b"2\n")


def test_any_name_of_a_file_arrives_at_a_url(daemon):
    names = {"run#1", "run#2", "a%20b", "a b", "why?"}
    script = "mkdir d; " + "; ".join(f"echo > '{name}'; echo > 'd/{name}'" for name in names)
    daemon.run(script, f"transfer_output_files = .\noutput_destination = file://{daemon.work}/new")
    assert set(os.listdir(daemon.work / "new")) == {*names, "d"}
    assert set(os.listdir(daemon.work / "new/d")) == names


def test_the_daemons_proxy_is_not_the_jobs(start_daemon, web, monkeypatch):
    monkeypatch.setenv("http_proxy", web.url)
    monkeypatch.setenv("no_proxy", "")
    web.files["/a"] = b""
    start_daemon().run("true", f"transfer_input_files = {web.url}/a")
    assert [path for path, _ in web.requests] == ["/a"]


@pytest.mark.parametrize("faults", [[503, CUT_SHORT], [HANG]])
def test_a_passing_fault_is_tried_again(start_daemon, web, faults):
    daemon = start_daemon(IMPATIENT)
    web.files["/a"], web.faults["/a"] = b"whole\n", faults
    daemon.run("cat a", f"transfer_input_files = {web.url}/a\noutput = out")
    assert daemon.lines("out") == ["whole"]


@pytest.mark.parametrize(
    ("faults", "tries", "words"),
    [([404], 1, "(HTTP 404)"), ([HANG] * 3, 3, "timed out"), ([CUT_SHORT] * 3, 3, "EOF")],
)
def test_a_failure_holds_the_job_and_shows_no_token(start_daemon, web, cli, faults, tries, words):
    daemon = start_daemon(IMPATIENT)
    web.files["/a"], web.faults["/a"] = b"whole\n", faults
    url = web.url.replace("//", f"//carol:{TOKEN}@")
    job = daemon.submit("true", f"transfer_input_files = {url}/a?authz={TOKEN}\nlog = log")
    ad = daemon.until(job, JobStatus.HELD)
    assert (ad.value("HoldReasonCode"), len(web.requests)) == (13, tries)
    why = cli("--state", daemon.state, "why", job, "--json").json["headline"]
    assert words in why
    for text in (ad.string("HoldReason"), why, "\n".join(daemon.lines("log", 5))):
        assert f"{web.url}/a" in text
        assert TOKEN not in text


def test_https_needs_a_certificate_that_the_job_trusts(daemon, web, tmp_path):
    certificate, web.files["/a"] = web.use_tls(tmp_path), b"private\n"
    settings = f"transfer_input_files = {web.url}/a\noutput = out\n"
    ad = daemon.until(daemon.submit("cat a", settings), JobStatus.HELD)
    assert "certificate verify failed" in ad.string("HoldReason")
    daemon.run("cat a", f"{settings}environment = SSL_CERT_FILE={certificate}")
    assert daemon.lines("out") == ["private"]


def test_htcondors_own_plugin_works(start_daemon, web, cli):
    curl = HOME / "libexec" / "curl_plugin"
    if not curl.exists():
        pytest.skip("HTCondor is not installed")
    daemon = start_daemon(f'{ONE_MACHINE}[transfer]\nplugins = {{ DAV = "{curl}" }}')
    web.files |= {"/a": b"1\n", "/b": b"2\n"}
    url, config = f"dav://{web.address}", "\nenvironment = CONDOR_CONFIG=ONLY_ENV"
    daemon.run(
        "cat a b > c",
        f'transfer_input_files = {url}/a, {url}/b\ntransfer_output_remaps = "c = {url}/c"{config}',
    )
    assert web.files["/c"] == b"1\n2\n"
    job = daemon.submit("true", f"transfer_input_files = {url}/a, {url}/absent?t={TOKEN}{config}")
    reason = daemon.until(job, JobStatus.HELD).string("HoldReason")
    assert "404" in reason
    assert f"{web.address}/absent" in reason
    assert TOKEN not in reason
    job = daemon.submit("true", "transfer_input_files = osdf:///a")
    assert "a transfer plugin for osdf://" in cli("--state", daemon.state, "why", job).out


def test_a_plugin_of_the_first_protocol_works(start_daemon, tmp_path):
    (tmp_path / "old").write_text(OLD_PLUGIN)
    (tmp_path / "old").chmod(0o755)
    daemon = start_daemon(f'{ONE_MACHINE}[transfer]\nplugins = {{ kv = "{tmp_path}/old" }}')
    (daemon.work / "a").write_text("1\n")
    settings = "transfer_input_files = kv://a\n"
    daemon.run("cat a a > b", settings + 'transfer_output_remaps = "b = kv://c"')
    assert daemon.lines("c") == ["1", "1"]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (f"""echo '[TransferSuccess = false; TransferError = "bad {TOKEN}"]' 1<>"$4" """, "bad"),
        ("echo broken >&2; exit 2", "status 2: broken"),
        ("true", "no result"),
        ("exec sleep 600", "timed out after 1 s"),
    ],
)
def test_an_upload_that_fails_keeps_the_result(start_daemon, body, words):
    daemon = start_daemon(ONE_MACHINE + "[transfer]\ntime_limit = 1")
    settings = plugin(daemon, body) + f"output_destination = kv://place?key={TOKEN}"
    ad = daemon.until(daemon.submit("echo 42 > result", settings), JobStatus.HELD)
    reason = ad.string("HoldReason")
    assert ad.value("HoldReasonCode") == 12
    assert words in reason
    assert "kv://place/result" in reason
    assert TOKEN not in reason
    assert [path.read_text() for path in daemon.state.glob("scratch/*/result")] == ["42\n"]


def test_urls_are_the_owners_to_fetch_and_their_tokens_are_hidden(shared_folder, start_daemon, web):
    daemon = start_daemon(SHARED, folder=shared_folder)
    web.files["/a"] = b"1\n"
    result = """echo '[TransferSuccess = true; Data = [a = {1}]]' 1<>"$4"; id -un > who"""
    settings = plugin(daemon, result) + f"transfer_input_files = {web.url}/a?t={TOKEN}, kv://who"
    job = submit_as_alice(daemon, "cat a who; stat -c %U a", f"{settings}\noutput = out")
    daemon.until(job, JobStatus.COMPLETED)
    assert daemon.lines("out") == ["1", "alice", "alice"]
    (shared_folder / "secret").touch(0o600)
    settings = (
        f"transfer_input_files = file://{shared_folder}/secret, {web.url}/a?t={TOKEN}$$(Cpus)"
    )
    settings += f"\nenvironment = A={TOKEN}$$(Cpus)"
    ad = daemon.until(submit_as_alice(daemon, "true", settings), JobStatus.HELD)
    assert os.strerror(13) in ad.string("HoldReason")
    for command in ("queue", "history"):
        seen = {who: as_user(who, daemon, command, "-long") for who in ("alice", "bob")}
        assert f"/a?t={TOKEN}" in seen["alice"].stdout
        assert web.url in seen["bob"].stdout
        assert TOKEN not in seen["bob"].stdout


def test_relative_paths_and_an_output_directory(daemon):
    (daemon.work / "in/deep").mkdir(parents=True)
    (daemon.work / "in/deep/a").write_text("1\n")
    daemon.run(
        "mkdir -p x/y; cp in/deep/a x/y/b",
        "preserve_relative_paths = true\ntransfer_input_files = in/deep/a\n"
        "transfer_output_files = x/y/b\noutput_directory = results/$(Cluster)",
    )
    assert daemon.lines("results/1/x/y/b") == ["1"]
