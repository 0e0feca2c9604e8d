"""Whose credentials a job uses, where it may send them, and where they never appear."""

import os
import pwd
import shutil
import tempfile
from pathlib import Path

import pytest

from scheduler_core.backends.ec2 import client
from scheduler_core.classad import to_expr
from scheduler_core.model import Edit, JobStatus
from scheduler_core.scheduler.events import Caller
from tests.support.moto_ec2 import KEY_ID, OWN_KEY_ID, OWN_SECRET, SECRET, error
from tests.support.moto_pool import KEY_FILES, EC2Pool

NOBODY = pwd.getpwnam("nobody")


@pytest.fixture
def shared(cloud):
    """A shared pool, and its user, who owns the pool's folder."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        user = Caller("alice", os.getuid() or NOBODY.pw_uid)
        shutil.chown(name, user.uid)
        config = f'[pool]\nshared = true\n[ec2]\nendpoints = ["{cloud.url}/"]\n'
        yield EC2Pool(Path(name), cloud, config), user, config


@pytest.mark.parametrize(
    ("keys", "used"),
    [(KEY_FILES, KEY_ID), ("", OWN_KEY_ID), ("ec2_access_key_id = from instance", OWN_KEY_ID)],
)
def test_whose_key_signs_and_that_no_echo_of_it_is_kept(pool, cloud, keys, used):
    secret = SECRET if used == KEY_ID else OWN_SECRET
    cloud.fail("RunInstances", error("InvalidParameterValue", 400, f"Bad {used} {secret}"))
    ad = pool.until(pool.submit(keys=keys), JobStatus.HELD)
    assert ad.string("HoldReason").endswith("Bad [credential] [credential]")
    assert all(f"Credential={used}/" in request["Authorization"] for request in cloud.requests)


def test_a_daemon_with_no_credentials_holds_the_job(pool, cloud, monkeypatch):
    monkeypatch.setattr(client._session(), "get_credentials", lambda: None)
    ad = pool.until(pool.submit(keys=""), JobStatus.HELD)
    assert "no AWS credentials of its own" in ad.string("HoldReason")
    assert cloud.requests == []


def test_a_key_file_may_have_a_bom_and_crlf(pool, cloud):
    (pool.folder / "key-id").write_bytes(b"\xef\xbb\xbf" + KEY_ID.encode() + b" \r\n\r\n")
    pool.running()
    assert f"Credential={KEY_ID}/" in cloud.requests[0]["Authorization"]


@pytest.mark.parametrize("text", ["", f"[default]\naws_secret_access_key = {SECRET}\n"])
def test_a_file_that_is_not_one_key_is_not_quoted(pool, cloud, text):
    (pool.folder / "secret").write_text(text)
    reason = pool.until(pool.submit(), JobStatus.HELD).string("HoldReason")
    assert reason.endswith("the file of ec2_secret_access_key must hold the key, and nothing else")
    assert cloud.requests == []


def test_a_shared_pool_reaches_only_listed_endpoints(shared, cloud):
    pool, user, _ = shared
    waiting = pool.submit(caller=user)
    pool.reload("[pool]\nshared = true")
    refusal = pool.try_submit(caller=user)
    assert refusal.is_denied
    assert "not among ec2.endpoints" in refusal.message
    assert "not among ec2.endpoints" in pool.until(waiting, JobStatus.HELD).string("HoldReason")
    assert cloud.requests == []


def test_the_daemons_credentials_serve_only_listed_users(shared, cloud):
    pool, user, config = shared
    assert "ec2.credential_users" in pool.try_submit(caller=user, keys="").message
    edited = pool.submit(caller=user)
    pool.act(Edit("EC2AccessKeyId", to_expr("FROM INSTANCE")), edited)
    assert "ec2.credential_users" in pool.until(edited, JobStatus.HELD).string("HoldReason")
    assert cloud.requests == []
    pool.reload(f'{config}credential_users = ["alice"]')
    pool.running(caller=user, keys="")


@pytest.mark.skipif(os.getuid() != 0, reason="acting as another user needs root")
def test_files_are_touched_with_the_submitters_rights(shared, cloud):
    pool, user, _ = shared
    private = pool.folder / "roots"
    private.mkdir(0o700)
    (private / "file").write_text("private")
    for key in ("ec2_secret_access_key", "ec2_user_data_file", "ec2_keypair_file"):
        job = pool.submit(f"{key} = roots/file", caller=user)
        assert "Permission denied" in pool.until(job, JobStatus.HELD).string("HoldReason")
    assert cloud.instances() == []
    pool.running("ec2_keypair_file = saved.pem", caller=user)
    assert (pool.folder / "saved.pem").stat().st_uid == user.uid
