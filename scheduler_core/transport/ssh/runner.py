"""The Runner for a machine that is reached by SSH. It reconnects, and never repeats a command."""

import os
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from math import inf
from pathlib import Path

from scheduler_core.transport.runner import CLOSED, Completed, Runner, ToolError
from scheduler_core.transport.ssh.config import Destination, HostConfig, resolve
from scheduler_core.transport.ssh.connection import (
    Ask,
    Challenge,
    LoginRefused,
    NoSession,
    SshConnection,
    SshError,
)
from scheduler_core.transport.ssh.login import Keyring
from scheduler_core.transport.ssh.openssh_client import OpenSshConnection
from scheduler_core.transport.ssh.paramiko_client import ParamikoConnection
from scheduler_core.transport.ssh.remote_shell import (
    LOGIN_ENVIRONMENT,
    Shell,
    login_variables,
    terminal_script,
)

#: sshd allows ten by default. Where it allows fewer, we learn that from its refusals.
_MOST_SESSIONS = 8
_SESSION_WAIT_SECONDS = 60
_SECONDS_FOR_LOGIN_SHELL = 15
_LOGIN_WAIT_SECONDS = 5
# A session that has just ended may still count against the server's limit.
_PAUSE_AFTER_NO_SESSION, _MOST_REFUSALS = 0.1, 30
_FIRST_PAUSE, _LONGEST_PAUSE, _PAUSE_AFTER_REFUSAL = 0.5, 10, 60
#: The statuses of a shell that cannot start a program, though the program may give them too.
_NOT_STARTED = (126, 127)


class SshRunner(Runner):
    def __init__(
        self,
        destination: str,
        *,
        config_file: Path | None = None,
        use_system_ssh: bool = False,
        ask: Ask | None = None,
    ) -> None:
        """Raises BadSshConfig. With no `ask`, nobody can answer a login's question."""
        self._destination = Destination.parse(destination)
        self._config_file, self._use_system_ssh, self._ask = config_file, use_system_ssh, ask
        self.host = self._destination.host
        self._keyring = Keyring()
        self._connection: SshConnection | None = None
        self._connecting = threading.Lock()
        self._failure = ""
        self._has_asked = False
        self._retry_at, self._pause = 0.0, _FIRST_PAUSE
        self._env: Mapping[str, str] | None = None
        self._session_freed = threading.Condition()
        self._sessions, self._most_sessions = 0, _MOST_SESSIONS
        self._is_closed = False

    def connect(self) -> SshConnection:
        """The connection, made now if there is none. Raises SshError."""
        if not self._connecting.acquire(timeout=_LOGIN_WAIT_SECONDS):
            raise SshError(f"the SSH link to {self.host} is down; reconnecting")
        try:
            if not (self._is_closed or (self._connection and self._connection.is_alive)):
                self._reconnect()
            if self._is_closed or not self._connection:
                self.close()
                raise SshError(CLOSED)
            return self._connection
        finally:
            self._connecting.release()

    def _reconnect(self) -> None:
        if time.monotonic() < self._retry_at:
            raise SshError(self._failure)
        if self._connection:
            self._connection.close()
        self._has_asked = False
        try:
            config = resolve(self._destination, self._config_file)
            connection = self._log_in(config)
        except SshError as error:
            self._note_failure(error)
            raise type(error)(self._failure) from None
        self._connection, self._pause = connection, _FIRST_PAUSE
        if self._env is None:
            self._env = self._login_environment(connection, config.environment)

    def _note_failure(self, error: SshError) -> None:
        self._failure = f"the SSH link is down: {error}" if self._connection else str(error)
        pause, self._pause = self._pause, min(2 * self._pause, _LONGEST_PAUSE)
        if isinstance(error, LoginRefused):
            # Somebody who has just given up should not be asked again and again.
            pause = inf if self._has_asked else _PAUSE_AFTER_REFUSAL
            if self._has_asked and self._connection:
                self._failure += "; open the pool again to retry"
        self._retry_at = time.monotonic() + pause

    def _log_in(self, config: HostConfig) -> SshConnection:
        def ask(challenge: Challenge) -> str | None:
            self._has_asked = True
            return self._ask(challenge) if self._ask else None

        if self._use_system_ssh:
            return OpenSshConnection(config, ask if self._ask else None)
        return ParamikoConnection(config, ask if self._ask else None, self._keyring)

    def _login_environment(
        self, connection: SshConnection, sent: Mapping[str, str]
    ) -> Mapping[str, str]:
        try:
            done = self._run(connection, LOGIN_ENVIRONMENT, _SECONDS_FOR_LOGIN_SHELL, "")
            login = login_variables(done.out)
            # As in `ssh HOST COMMAND`, no profile overrides what the server took from SetEnv.
            for name in login.keys() & sent.keys():
                there = self._run(connection, ["printenv", name], _SECONDS_FOR_LOGIN_SHELL, "")
                if there.out == f"{sent[name]}\n":
                    del login[name]
        except ToolError:
            if not connection.is_alive:
                # Without the login's CONDOR_CONFIG, the tools might talk to another pool.
                raise self._dropped() from None
            return {}
        return login

    def run(self, argv: Sequence[str], *, seconds: float, stdin: str = "") -> Completed:
        connection = self.connect_within(seconds)
        done = self._run(connection, argv, seconds, stdin)
        look_up = ["/bin/sh", "-c", 'command -v "$0"', argv[0]]
        if done.status in _NOT_STARTED and self._run(connection, look_up, seconds, "").status:
            raise ToolError(f"{argv[0]} is not on the login PATH of {self.host}; is it installed?")
        return done

    def run_on_terminal(self, argv: Sequence[str]) -> Completed:
        # A terminal would echo a script that was sent through it, and mix stderr with stdout.
        folder = f"/tmp/condor-tui-{os.urandom(8).hex()}"
        seconds = _SESSION_WAIT_SECONDS
        connection = self.connect_within(seconds)

        def in_folder(commands: str, stdin: str = "") -> Completed:
            return self._run(connection, ["/bin/sh", "-c", commands, folder], seconds, stdin)

        script = terminal_script(argv, self._env or {})
        if (saved := in_folder('mkdir -m 700 "$0" && cat >"$0/run"', script)).status:
            raise ToolError(f"no script can be saved on {self.host}: {saved.err.strip()}")
        try:
            with self._session_slot(time.monotonic() + seconds):
                connection.run_on_terminal(f"exec /bin/sh {folder}/run", seconds)
        finally:
            left = in_folder('cat "$0/run.status"; cat "$0/run.err" >&2; rm -r "$0"')
        if not left.out.strip().isdecimal():
            raise SshError(f"{self.host} gave {argv[0]} no terminal, or took it away")
        return Completed(int(left.out), "", left.err)

    def connect_within(self, seconds: float) -> SshConnection:
        """Connect, or fail if that took so long that the action may no longer be wanted."""
        began = time.monotonic()
        connection = self.connect()
        if time.monotonic() - began > min(seconds, _SESSION_WAIT_SECONDS):
            raise SshError(f"the SSH link to {self.host} was down, and has only now come back")
        return connection

    def _run(
        self, connection: SshConnection, argv: Sequence[str], seconds: float, stdin: str
    ) -> Completed:
        with self._shell(connection, seconds) as (shell, is_late):
            if done := shell.run(argv, stdin, self._env or {}):
                return done
        if is_late.is_set():
            raise ToolError(f"it did not answer {argv[0]} within {seconds:g} s")
        raise self._dropped(f" during {argv[0]}")

    def _dropped(self, when: str = "") -> SshError:
        return SshError(CLOSED if self._is_closed else f"the SSH link to {self.host} dropped{when}")

    @contextmanager
    def attached(self, argv: Sequence[str], *, seconds: float) -> Iterator[Shell]:
        """A program to talk to. Unless the block fails or overruns, it lives on afterwards."""
        with self._shell(self.connect_within(seconds), seconds, keep=True) as (shell, _):
            shell.become(argv, self._env or {})
            yield shell

    @contextmanager
    def _shell(
        self, connection: SshConnection, seconds: float, *, keep: bool = False
    ) -> Iterator[tuple[Shell, threading.Event]]:
        """A shell that is ready, and is closed after `seconds`; the event then says so."""
        give_up_at = time.monotonic() + _SESSION_WAIT_SECONDS
        refusals_left = _MOST_REFUSALS
        while True:
            with self._session_slot(give_up_at), ExitStack() as cleanup:
                is_late = threading.Event()
                try:
                    shell = Shell(connection, seconds)
                    cleanup.callback(shell.stream.close)
                    timer = threading.Timer(seconds, _expire, (shell, is_late))
                    timer.daemon = True
                    timer.start()
                    cleanup.callback(timer.cancel)
                    shell.wait_until_ready()
                except NoSession:
                    self._most_sessions = max(1, min(self._most_sessions, self._sessions - 1))
                    if not (refusals_left := refusals_left - 1):
                        raise
                except SshError:
                    if is_late.is_set():
                        raise SshError(f"{self.host} started no shell in {seconds:g} s") from None
                    if not connection.is_alive:
                        raise self._dropped() from None
                    raise
                else:
                    yield shell, is_late
                    if keep:
                        timer.cancel()
                        cleanup.pop_all()
                    return
            time.sleep(_PAUSE_AFTER_NO_SESSION)

    @contextmanager
    def _session_slot(self, give_up_at: float) -> Iterator[None]:
        with self._session_freed:
            left = max(0, give_up_at - time.monotonic())
            if not self._session_freed.wait_for(lambda: self._sessions < self._most_sessions, left):
                raise SshError(f"every SSH session that {self.host} allows is busy")
            self._sessions += 1
        try:
            yield
        finally:
            with self._session_freed:
                self._sessions -= 1
                self._session_freed.notify()

    def close(self) -> None:
        self._is_closed = True
        if self._connection:
            self._connection.close()


def _expire(shell: Shell, is_late: threading.Event) -> None:
    is_late.set()
    shell.stream.close()
