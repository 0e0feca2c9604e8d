"""Running a program on the other machine, whatever the user's shell is and whatever it prints.

That shell may be csh or fish, so it gets only a fixed command, which all of them read alike. It
starts /bin/sh, which says that it is ready and then reads one line of script from its input.
A line that a dropped link has cut short is not run.
"""

import os
import re
import shlex
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from scheduler_core.transport.runner import Completed, ToolError
from scheduler_core.transport.ssh.connection import NoSession, SshConnection, SshError

_CHUNK = 1 << 18
_MOST_QUOTED = 200
_FINAL_OUTPUT_SECONDS = 1
_NEWLINE = "nl=$(printf '\\n.'); nl=${nl%.}"
_WANTED = re.compile(
    r"^(PATH|LD_LIBRARY_PATH|PYTHONPATH|(?i:_?CONDOR)_\w+|X509_\w+|KRB5_\w+|BEARER_TOKEN_FILE)=(.*)",
    re.MULTILINE | re.ASCII,
)
#: Prints a login shell's environment. csh takes -l only as its sole argument.
LOGIN_ENVIRONMENT = (
    "/bin/sh",
    "-c",
    'case $SHELL in *csh) echo "$0" | "$SHELL" -l;; *) "$SHELL" -l -c "$0";; esac',
    "echo; echo login-environment; /usr/bin/env; echo login-environment",
)


def login_variables(output: str) -> dict[str, str]:
    """The login's variables that decide which tools run, and which pool they talk to."""
    return dict(_WANTED.findall("".join(output.split("\nlogin-environment\n")[1:2])))


class _Output:
    """A command's stdout or stderr, cut at the marks in it."""

    def __init__(self, receive: Callable[[int], bytes], mark: str) -> None:
        self._receive = receive
        self._mark = f"{mark}\n".encode()
        self.pending = bytearray()

    def until_mark(self) -> str | None:
        """The text up to the next mark, or None if the output ends first."""
        start = 0
        while (end := self.pending.find(self._mark, start)) < 0:
            start = max(0, len(self.pending) - len(self._mark))
            if not (chunk := self._receive(_CHUNK)):
                return None
            self.pending += chunk
        text, self.pending = self.pending, self.pending[end + len(self._mark) :]
        del text[end:]
        return text.decode("utf-8", "surrogateescape")


class Shell:
    def __init__(self, connection: SshConnection, seconds: float) -> None:
        """Start the shell. Raises SshError."""
        self._mark = os.urandom(16).hex()
        # The quotes keep the mark out of a trace of the command.
        say = f'echo {self._mark[:16]}""{self._mark[16:]}'
        command = f"exec /bin/sh -c '{say}; {say} >&2; IFS= read -r line && eval \"$line\"'"
        self.stream = connection.start(command, seconds)
        self._out = _Output(self.stream.recv, self._mark)
        self._err = _Output(self.stream.recv_stderr, self._mark)
        self._errors = ""
        self._error_reader = threading.Thread(target=self._read_errors, daemon=True)
        self._error_reader.start()

    def _read_errors(self) -> None:
        if self._err.until_mark() is not None:
            self._errors = self._err.until_mark() or ""

    def wait_until_ready(self) -> None:
        if self._out.until_mark() is None:
            output = self.final_output()
            problem = NoSession if "Session open refused" in output else SshError
            raise problem(f"the remote shell did not start ({output or 'it said nothing'})")

    def final_output(self) -> str:
        self._error_reader.join(_FINAL_OUTPUT_SECONDS)
        output = (self._out.pending + self._err.pending).decode(errors="replace")
        return " ".join(output.split())[-_MOST_QUOTED:]

    def run(self, argv: Sequence[str], stdin: str, env: Mapping[str, str]) -> Completed | None:
        """Run a program, which is killed when the stream closes. None if the stream ends first."""
        self._send(
            env,
            "exec 3<&0",
            f"printf %s {_quoted(stdin)} | {' '.join(map(_quoted, argv))} 3<&- & tool=$!",
            "{ read -r _ <&3; kill -s KILL -- -$$ || kill -s KILL $tool; } >/dev/null 2>&1 &"
            " guard=$!; wait $tool 2>/dev/null; status=$?; kill $guard",
            f"echo {self._mark} >&2; echo {self._mark}; echo $status {self._mark}",
        )
        out, status = self._out.until_mark(), self._out.until_mark()
        self._error_reader.join()
        if out is None or status is None:
            return None
        return Completed(int(status), out, self._errors)

    def become(self, argv: Sequence[str], env: Mapping[str, str]) -> None:
        """Replace the shell with this program, which takes over the stream."""
        self._send(env, f"exec {' '.join(map(_quoted, argv))}")

    def _send(self, env: Mapping[str, str], *commands: str) -> None:
        with suppress(OSError):
            self.stream.sendall(_script(env, *commands).encode("utf-8", "surrogateescape"))


def terminal_script(argv: Sequence[str], env: Mapping[str, str]) -> str:
    """A script that runs a program, and leaves its stderr and its status in files beside itself."""
    run = f'{" ".join(map(_quoted, argv))} 2>"$0.err"'
    return _script(env, "trap : INT QUIT", run, 'echo $? >"$0.status"')


def _script(env: Mapping[str, str], *commands: str) -> str:
    # A login profile may replace the PATH that the tools are on.
    exports = [
        f"export {name}={_quoted(value)}" + ':"$PATH"' * (name == "PATH")
        for name, value in env.items()
    ]
    return "; ".join([_NEWLINE, *exports, *commands]) + "\n"


def _quoted(word: str) -> str:
    if "\0" in word:
        raise ToolError("a program cannot be given a NUL character")
    return '"$nl"'.join(map(shlex.quote, word.split("\n")))
