"""What both ways of connecting, paramiko and the system's ssh, have in common."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol

from scheduler_core.transport.runner import ToolError


class SshError(ToolError):
    """The connection could not be made, or has dropped."""


class LoginRefused(SshError):
    """The login failed. Trying again soon would not help, and could lock the user out."""


class NoSession(SshError):
    """The server allows no more commands at once. The connection is fine."""


class ReplyKind(Enum):
    SECRET = auto()
    TEXT = auto()
    YES_OR_NO = auto()


@dataclass(frozen=True)
class Challenge:
    host: str
    #: The question. It may come from the server, and is not yet safe for a terminal.
    text: str
    reply: ReplyKind


#: Puts a question to the user, from any thread. None means that they gave up.
Ask = Callable[[Challenge], str | None]


class CommandStream(Protocol):
    """A command's input and output. Reading gives b"" at the end, and after `close`."""

    def sendall(self, data: bytes, /) -> None: ...

    def recv(self, size: int, /) -> bytes: ...

    def recv_stderr(self, size: int, /) -> bytes: ...

    def close(self) -> None: ...


class SshConnection(Protocol):
    @property
    def is_alive(self) -> bool: ...

    def start(self, command: str, seconds: float) -> CommandStream:
        """Give `command` to the user's shell. Raises SshError."""
        ...

    def run_on_terminal(self, command: str, seconds: float) -> None:
        """As `start`, but join it to this process's terminal, and wait for its end."""
        ...

    def close(self) -> None: ...
