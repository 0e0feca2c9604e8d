"""A connection made by the system's ssh, which all commands share through its control socket."""

import os
import shlex
import shutil
import socket
import sys
import tempfile
import time
from pathlib import Path

from scheduler_core.transport.runner import LocalRunner
from scheduler_core.transport.ssh import connection
from scheduler_core.transport.ssh.child import Child, StderrReader
from scheduler_core.transport.ssh.config import HostConfig
from scheduler_core.transport.ssh.connection import Ask, LoginRefused, ReplyKind, SshError

# The connection ends when its input closes, so also if we are killed.
_MASTER_SCRIPT = """exec 3<&0
{ read -r _ <&3; rm -rf "$0"; kill -s KILL -- -$$; } >/dev/null 2>&1 &
exec ssh "$@" </dev/null 3<&-"""
_PLAIN = (
    "ControlPersist=no", "ClearAllForwardings=yes", "RequestTTY=no", "RemoteCommand=none",
    "PermitLocalCommand=no", "ForwardAgent=no", "ForwardX11=no", "LogLevel=ERROR",
)  # fmt: skip
_REFUSALS = ("Permission denied", "Host key verification failed", "Too many authentication")
_LOGIN_SECONDS = 600
_POLL_SECONDS = 0.02


class OpenSshConnection(connection.SshConnection):
    def __init__(self, config: HostConfig, ask: Ask | None) -> None:
        """Connect, or raise SshError."""
        if not shutil.which("ssh"):
            raise SshError("--system-ssh needs OpenSSH's ssh on PATH")
        self._config = config
        # Avoid TMPDIR, which may be too long for a socket's address.
        self._folder = Path(tempfile.mkdtemp(prefix="condor-tui-", dir="/tmp"))
        helper = self._folder / "askpass"
        words = [sys.executable, "-I", Path(__file__).with_name("askpass.py"), self._folder / "ask"]
        helper.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, words))} "$@"\n')
        helper.chmod(0o700)
        with socket.create_server(str(self._folder / "ask"), family=socket.AF_UNIX) as questions:
            self._master = self._start_master(helper, can_ask=ask is not None)
            self._stderr = StderrReader(self._master)
            try:
                self._log_in(questions, ask)
            except BaseException:
                self.close()
                raise

    def _words(self, *options: str) -> list[str]:
        every = (*options, f"ControlPath={self._folder}/control", *_PLAIN)
        config = self._config
        return [*(f"-o{option}" for option in every), *config.destination.words(config.file)]

    def _start_master(self, helper: Path, *, can_ask: bool) -> Child:
        config = self._config
        words = self._words(
            "ControlMaster=yes",
            "Compression=yes",
            f"StrictHostKeyChecking={config.host_key_policy}",
            f"ConnectTimeout={config.connect_seconds}",
            f"ServerAliveInterval={config.alive_interval}",
            *(() if can_ask else ("BatchMode=yes",)),
        )
        # Before 8.4, ssh runs the helper only if there is a DISPLAY.
        asking = {"SSH_ASKPASS": str(helper), "SSH_ASKPASS_REQUIRE": "force"}
        env = {"DISPLAY": ":", **os.environ, **asking}
        return Child(["/bin/sh", "-c", _MASTER_SCRIPT, str(self._folder), "-N", *words], env=env)

    def _log_in(self, questions: socket.socket, ask: Ask | None) -> None:
        questions.settimeout(_POLL_SECONDS)
        deadline = time.monotonic() + _LOGIN_SECONDS
        while not (self._folder / "control").exists():
            if not self._stderr.is_alive() or time.monotonic() > deadline:
                output = self._stderr.text()
                problem = LoginRefused if any(each in output for each in _REFUSALS) else SshError
                raise problem(output or "ssh did not connect")
            try:
                helper, _ = questions.accept()
            except TimeoutError:
                continue
            with helper, helper.makefile("rb") as question:
                helper.sendall(self._answer(os.fsdecode(question.read()), ask))

    def _answer(self, question: str, ask: Ask | None) -> bytes:
        kind, _, text = question.partition("\n")
        if kind == "none":
            return b"\n"  # A notice needs no answer, such as that a security key waits for a touch.
        if ask is None:
            # BatchMode does not reach a jump host's ssh, which would try empty passwords.
            raise LoginRefused(f"there is no terminal to answer this: {' '.join(text.split())}")
        reply = ReplyKind.YES_OR_NO if kind == "confirm" or "(yes/no" in text else ReplyKind.SECRET
        answer = ask(connection.Challenge(self._config.destination.host, text.strip(), reply))
        if answer is None:
            raise LoginRefused("the login was cancelled")
        return os.fsencode(answer + "\n")

    @property
    def is_alive(self) -> bool:
        return self._stderr.is_alive() and (self._folder / "control").exists()

    def _session(self, command: str, *options: str) -> list[str]:
        # If the shared connection will not do, ssh must fail, and not make one of its own.
        return ["ssh", *self._words("ControlMaster=no", "ProxyCommand=false", *options), command]

    def start(self, command: str, seconds: float) -> Child:
        try:
            return Child(self._session(command))
        except OSError as error:
            raise SshError(f"cannot run ssh: {error}") from None

    def run_on_terminal(self, command: str, seconds: float) -> None:
        LocalRunner().run_on_terminal(self._session(command, "RequestTTY=force"))

    def close(self) -> None:
        # Remove the folder first: the master's script then finishes if our process ends in between.
        shutil.rmtree(self._folder, ignore_errors=True)
        self._master.close()
