"""The real `logger`, pointed at a socket of the test's own."""

import json
import os
import shutil
import socket
from contextlib import suppress

import pytest

from tests.support.embedded import UNTIL_LET_GO


class Syslog:
    def __init__(self, folder):
        self.address = folder / "log"
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(str(self.address))
        self.socket.setblocking(False)
        logger = folder / "logger"
        logger.write_text(f'#!/bin/sh\nexec {shutil.which("logger")} -u {self.address} "$@"\n')
        logger.chmod(0o755)
        self.folder = folder

    def messages(self):
        found = []
        with suppress(BlockingIOError):
            while True:
                found.append(json.loads(self.socket.recv(65536).partition(b" condor-tui: ")[2]))
        return found


@pytest.fixture
def syslog(tmp_path_factory):
    made = Syslog(tmp_path_factory.mktemp("syslog"))
    with made.socket:
        yield made


def test_a_profile_sends_changes_but_no_environment(daemon, cli, syslog, monkeypatch):
    monkeypatch.setenv("PATH", f"{syslog.folder}:{os.environ['PATH']}")
    daemon.submit(UNTIL_LET_GO, "hold = true", jobs=2)
    cli("--state", daemon.state, "prio", "1", "--set", "2")
    assert syslog.messages() == []
    cli("--state", daemon.state, "--syslog", "profile", "save", "lab", "--default")
    cli("prio", "1", "--set", "3")
    change, command = syslog.messages()
    assert (change["subjects"], change["old"], change["new"]) == (["1.0", "1.1"], "2", "3")
    assert command["command"] == "condor_qedit 1.0 1.1 JobPrio=3"
    cli("edit", "1.0", "environment", '"TOKEN=secret"')
    assert [each["new"] for each in syslog.messages()] == ["(private)"]

    syslog.address.unlink()
    ran = cli("prio", "1", "--set", "4")
    assert (ran.status, "did not reach syslog" in ran.err) == (0, True)


def test_over_ssh_it_is_the_head_nodes(sshd, shared_condor, cli, syslog):
    sshd.on_login(shared_condor.env | {"PATH": f"{syslog.folder}:{shared_condor.env['PATH']}"})
    job = f"{shared_condor.submit()}.0"
    assert cli(*sshd.options, "--syslog", "hold", job, "--reason", "a\nb").status == 0
    change, _ = syslog.messages()
    assert (change["pool"], change["reason"], change["outcome"]) == ("head", "a\nb", "done")
    assert change["identity"].endswith("@localhost")
