"""What real daemons do with the configurations that lint faults, and with sound ones."""

import os
import re
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from scheduler_core.diagnosis.lint.files import lint_files
from tests.support import config_mistakes as samples
from tests.support.real_condor import HOME
from tests.support.waiting import wait_until

pytestmark = pytest.mark.skipif(
    not (HOME / "ready").exists() or os.geteuid() != 0, reason="needs HTCondor, and root"
)

# One daemon with no pool around it.
ALONE = """
RELEASE_DIR = {home}
LIBEXEC = {home}/libexec
LOCAL_CONFIG_FILE =
LOCAL_CONFIG_DIR =
LOG = {folder}
LOCK = {folder}
SPOOL = {folder}
EXECUTE = {folder}/execute
RUN = {folder}
SEC_PASSWORD_DIRECTORY = {folder}
SEC_TOKEN_SYSTEM_DIRECTORY = {folder}
TRUST_DOMAIN_CAFILE = {folder}/ca.pem
TRUST_DOMAIN_CAKEY = {folder}/ca.key
DAEMON_LIST = MASTER
COLLECTOR_HOST =
NETWORK_INTERFACE = 127.0.0.1
NETWORK_HOSTNAME = localhost
BIND_ALL_INTERFACES = False
ENABLE_IPV6 = False
USE_SHARED_PORT = False
USE_PROCD = False
ENABLE_KERNEL_TUNING = False
BASE_CGROUP =
MAIL = /bin/true
SENDMAIL = /bin/true
RUNBENCHMARKS = False
STARTD_DETECT_GPUS =
"""


@pytest.fixture
def folder():
    # Not under pytest's own temporary folder, which the user condor cannot enter.
    with tempfile.TemporaryDirectory(prefix="condor-") as name:
        os.chmod(name, 0o755)
        shutil.chown(name, "condor")
        yield Path(name)


@contextmanager
def daemon(folder, kind, text, last_words):
    """Run a daemon until its log matches `last_words`. Gives the log, or None if it exits first."""
    log = folder / "log"
    log.touch()
    (folder / "execute").mkdir()
    for each in (log, folder / "execute"):
        shutil.chown(each, "condor")
    own = f"{kind}_LOG = {log}\n{kind}_DEBUG = D_FULLDEBUG\n"
    (folder / "config").write_text(ALONE.format(home=HOME, folder=folder) + own + text + "\n")
    env = {"CONDOR_CONFIG": str(folder / "config")}
    process = subprocess.Popen([HOME / f"sbin/condor_{kind}", "-f"], env=env)
    try:
        wait_until(
            lambda: process.poll() is not None or re.search(last_words, log.read_text()), kind
        )
        yield log.read_text() if process.poll() is None else None
    finally:
        process.kill()
        process.wait()


@pytest.mark.parametrize(("text", "is_running"), samples.MASTER)
def test_what_stops_the_master(folder, text, is_running):
    # The master first looks for a new binary once it has read its settings and set its timers.
    with daemon(folder, "master", text, "enter Daemons::CheckForNewExecutable") as log:
        assert (log is not None) == is_running


@pytest.mark.parametrize(("text", "fits"), samples.SLOTS)
def test_which_slots_fit(folder, text, fits):
    failure = "Can't allocate|Unknown attribute .memroy"
    with daemon(folder, "startd", samples.MACHINE + text, f"{failure}|slot1: New") as log:
        assert bool(log and not re.search(failure, log)) == fits


@pytest.mark.parametrize(("text", "is_open"), samples.ACCESS)
def test_whether_a_stranger_may_write(folder, text, is_open):
    def is_let_in(authentication, method):
        env = {
            "CONDOR_CONFIG": "/dev/null",
            "_CONDOR_NETWORK_INTERFACE": "127.0.0.1",
            "_CONDOR_SEC_CLIENT_AUTHENTICATION": authentication,
            "_CONDOR_SEC_CLIENT_AUTHENTICATION_METHODS": method,
            "_CONDOR_SEC_CLAIMTOBE_USER": "alice",
        }
        command = [HOME / "bin/condor_ping", "-address", address, "-table", "WRITE"]
        return " ALLOW " in subprocess.run(command, env=env, capture_output=True, text=True).stdout

    pattern = r"command socket at (<127\.0\.0\.1:\S+>)"
    with daemon(folder, "master", text, pattern) as log:
        address = re.search(pattern, log)[1]
        ways = (("OPTIONAL", "ANONYMOUS"), ("REQUIRED", "ANONYMOUS"), ("REQUIRED", "CLAIMTOBE"))
        assert any(is_let_in(*way) for way in ways) == is_open


def test_what_a_pool_makes_of_its_lists_and_quotas(start_condor, tmp_path):
    text = """
        GROUP_NAMES = a b a.x a.y lost.z none
        GROUP_QUOTA_DYNAMIC_b = 0.5
        GROUP_QUOTA_a = 2
        GROUP_QUOTA_DYNAMIC_a.x = 0.75
        GROUP_QUOTA_DYNAMIC_a.y = 0.75
        GROUP_QUOTA_lost.z = 1
        JOB_TRANSFORM_NAMES = Gone Listed
        JOB_TRANSFORM_Listed = SET Listed true
        JOB_TRANSFORM_Other = SET Other true
        SUBMIT_REQUIREMENT_Refuse = false
        SHEDD.MAX_JOBS_RUNNING = 7
        MAX_JOB_RUNNING = 7
        DISK = 1GB
    """
    (tmp_path / "config").write_text(text)
    assert [(each.line, each.rule) for each in lint_files([tmp_path]).findings] == [
        (2, "undefined-name"), (2, "no-effect"), (6, "quotas-exceed"), (8, "undefined-name"),
        (10, "no-effect"), (11, "no-effect"), (12, "misspelt-setting"), (13, "misspelt-setting"),
        (14, "bad-value"),
    ]  # fmt: skip
    pool = start_condor(text)
    pool.submit()
    assert pool.run("condor_q", "-all", "-af", "Listed", "Other").split() == ["true", "undefined"]
    assert int(pool.run("condor_status", "-schedd", "-af", "MaxJobsRunning")) > 7
    assert int(pool.run("condor_status", "-af", "TotalDisk")) > 2**20
    log = pool.folder / "log/NegotiatorLog"
    wait_until(
        lambda: "quota for group a.y rescaled from 0.75 to 0.5" in log.read_text(), "a cycle"
    )
    assert "ignoring group name lost.z" in log.read_text()
    assert 'no quota specified for group "none", defaulting to zero' in log.read_text()
