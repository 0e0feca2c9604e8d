"""What only a running pool, or root, can show of profiles and their file."""

import os
import stat
from pathlib import Path

import pytest

from scheduler_core.files.toml.file import read_toml_text, save_toml_text


def test_a_read_only_profile_refuses_and_a_production_one_says_so(cli, daemon):
    daemon.submit("sleep 600")
    cli("--state", daemon.state, "--read-only", "profile", "save", "look", "--default")
    cli("--state", daemon.state, "profile", "save", "prod", "--production")
    for words in (["hold", "1.0"], ["stop"], ["--profile", "look", "rm", "1.0"]):
        ran = cli(*words)
        assert (ran.status, "read-only" in ran.err) == (1, True)
    ran = cli("--profile", "prod", "hold", "1.0")
    assert (ran.status, "PRODUCTION" in ran.err) == (0, True)


def test_a_device_can_be_read_but_is_never_replaced(tmp_path):
    try:
        os.mknod(null := tmp_path / "null", stat.S_IFCHR | 0o600, os.stat(os.devnull).st_rdev)
    except PermissionError:
        pytest.skip("only root can make a device")
    assert read_toml_text(Path(os.devnull)) == ""
    with pytest.raises(OSError):
        save_toml_text(null, "version = 1\n")
    assert null.is_char_device()
