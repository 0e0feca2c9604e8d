"""Proving who we are: the agent, key files, passwords and second factors."""

import os
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from paramiko import AuthenticationException, BadAuthenticationType, PKey, SSHException, Transport
from paramiko.agent import AgentSSH
from paramiko.pkey import UnknownKeyType

from scheduler_core.transport.ssh.config import HostConfig
from scheduler_core.transport.ssh.connection import Ask, Challenge, LoginRefused, ReplyKind

#: One try at logging in. It returns the methods that the server wants next.
_Attempt = Callable[[], list[str]]
_UNUSABLE_KEY = (OSError, ValueError, SSHException, UnknownKeyType, UnsupportedAlgorithm)
_SWITCHES = {
    "publickey": "pubkeyauthentication",
    "keyboard-interactive": "kbdinteractiveauthentication",
    "password": "passwordauthentication",
}
_AGENT_SECONDS = 60


@dataclass
class Keyring:
    """What the user has typed and may be used again, so that reconnecting need not ask."""

    passphrases: dict[Path, bytes] = field(default_factory=dict, repr=False)
    passwords: dict[tuple[str, str, int], str] = field(default_factory=dict, repr=False)


class _Agent(AgentSSH):
    """An SSH agent on a given socket. paramiko's Agent cannot take the one of IdentityAgent."""

    def __init__(self, connection: socket.socket) -> None:
        super().__init__()
        self._connect(connection)  # type: ignore[attr-defined]
        for key in self.get_keys():
            # Keep an RSA certificate from being offered as its bare key.
            key.inner_key = None  # type: ignore[attr-defined]


class Login:
    def __init__(
        self, transport: Transport, config: HostConfig, ask: Ask | None, keyring: Keyring
    ) -> None:
        self._transport, self._config, self._ask, self._keyring = transport, config, ask, keyring
        self._user = config.user
        self._tries = range(config.number("numberofpasswordprompts", 3) if ask else 0)
        self._cleanup = ExitStack()
        #: Why something that might have worked was not tried.
        self._obstacles: list[str] = []

    def run(self) -> None:
        """Log in. Raises LoginRefused, or SSHException if the connection ends."""
        with_key = partial(self._transport.auth_publickey, self._user)
        attempts: dict[str, Iterator[_Attempt]] = {
            "publickey": (partial(with_key, key) for key in self._keys()),
            "keyboard-interactive": (self._by_questions for _ in self._tries),
            "password": self._with_passwords(),
        }
        preferred = self._config.text("preferredauthentications") or ",".join(_SWITCHES)
        methods = [
            method
            for method in preferred.split(",")
            if method in _SWITCHES and self._config.flag(_SWITCHES[method], True)
        ]
        with self._cleanup:
            wanted = self._outcome(partial(self._transport.auth_none, self._user), [])
            while not self._transport.is_authenticated():
                left = (each for name in methods if name in wanted for each in attempts[name])
                if (attempt := next(left, None)) is None:
                    raise self._refusal(wanted)
                wanted = self._outcome(attempt, wanted)

    def _outcome(self, attempt: _Attempt, wanted: list[str]) -> list[str]:
        try:
            return attempt()
        except BadAuthenticationType as error:
            return list(error.allowed_types)
        except AuthenticationException:
            if not self._transport.is_active():
                raise LoginRefused(
                    f"the server hung up on the login of {self._user}: it took too long, or too "
                    "many keys were tried (see IdentitiesOnly)"
                ) from None
            return wanted

    def _refusal(self, wanted: Sequence[str]) -> LoginRefused:
        if not self._ask and {"password", "keyboard-interactive"} & set(wanted):
            self._obstacles.append("there is no terminal to ask for a password or a code")
        if any(method.startswith("gssapi") for method in wanted):
            self._obstacles.append("for Kerberos, use --system-ssh")
        problem = f"{self._config.host} refused the login of {self._user}"
        problem += f" (it takes {', '.join(wanted)})"
        return LoginRefused("; ".join([problem, *self._obstacles]))

    def _answer(self, text: str, reply: ReplyKind = ReplyKind.SECRET) -> str:
        answer = self._ask and self._ask(Challenge(self._config.destination.host, text, reply))
        if answer is None:
            raise LoginRefused("the login was cancelled")
        return answer

    def _by_questions(self) -> list[str]:
        def respond(title: str, advice: str, prompts: list[tuple[str, bool]]) -> list[str]:
            heading = "".join(f"{line.strip()}\n" for line in (title, advice) if line.strip())
            kinds = {True: ReplyKind.TEXT, False: ReplyKind.SECRET}
            return [self._answer(heading + text.strip(), kinds[echo]) for text, echo in prompts]

        return self._transport.auth_interactive(self._user, respond)

    def _with_passwords(self) -> Iterator[_Attempt]:
        account = self._user, self._config.host, self._config.port

        def attempt(password: str) -> list[str]:
            wanted = self._transport.auth_password(self._user, password, fallback=False)
            self._keyring.passwords[account] = password
            return wanted

        if account in self._keyring.passwords:
            yield partial(attempt, self._keyring.passwords.pop(account))
        for number in self._tries:
            again = "That was not accepted.\n" if number else ""
            yield partial(attempt, self._answer(f"{again}Password of {self._user}:"))

    def _keys(self) -> Iterator[PKey]:
        """The keys in ssh's order: configured keys in the agent, its others, then files."""
        files = {path: _public_part(path) for path in self._config.paths("identityfile")}
        held = {key.get_base64(): key for key in self._agent_keys()}
        for path, public in files.items():
            if public in held:
                yield from self._certified(held[public], path)
        if not self._config.flag("identitiesonly", False):
            yield from (key for text, key in held.items() if text not in files.values())
        for path, public in files.items():
            if public not in held and os.path.exists(path) and (key := self._unlocked(path)):
                yield from self._certified(key, path)

    def _certified(self, key: PKey, path: Path) -> Iterator[PKey]:
        """Yield the key with each certificate that it may have, and then plain."""
        for certificate in [*self._config.paths("certificatefile"), Path(f"{path}-cert.pub")]:
            try:
                key.load_certificate(str(certificate))
            except (OSError, ValueError):
                continue
            yield key
        key.public_blob = None
        yield key

    def _agent_keys(self) -> Sequence[PKey]:
        named = self._config.values.get("identityagent", ["SSH_AUTH_SOCK"])[0]
        usual = [os.environ.get("SSH_AUTH_SOCK", "")]
        for path in usual if named == "SSH_AUTH_SOCK" else self._config.paths("identityagent"):
            with suppress(OSError, SSHException):
                connection = self._cleanup.enter_context(socket.socket(socket.AF_UNIX))
                connection.settimeout(_AGENT_SECONDS)
                connection.connect(str(path))
                return _Agent(connection).get_keys()
        return ()

    def _unlocked(self, path: Path) -> PKey | None:
        try:
            return PKey.from_path(path, self._keyring.passphrases.get(path))  # type: ignore[arg-type]
        except TypeError:
            pass  # The key needs a passphrase.
        except _UNUSABLE_KEY:
            self._obstacles.append(f"{path} is no key that can be used here (try --system-ssh)")
            return None
        for number in self._tries:
            again = "That did not open it.\n" if number else ""
            typed = os.fsencode(self._answer(f"{again}Passphrase of {path} (empty to skip it):"))
            if not typed:
                break
            with suppress(*_UNUSABLE_KEY):
                key = PKey.from_path(path, typed)  # type: ignore[arg-type]
                self._keyring.passphrases[path] = typed
                return key
        self._obstacles.append(f"{path} needs its passphrase, or to be in the agent")
        return None


def _public_part(path: Path) -> str | None:
    with suppress(OSError, ValueError, IndexError):
        return Path(f"{str(path).removesuffix('.pub')}.pub").read_text().split()[1]
    return None
