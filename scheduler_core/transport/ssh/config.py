"""What the user's SSH configuration says about a host."""

import getpass
import glob
import os
import re
import shlex
import shutil
import socket
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path

from scheduler_core.transport.ssh.connection import SshError

# Names reach a ProxyCommand's shell, so they are kept to what real ones have.
_DESTINATION = re.compile(
    r"(?:ssh://)?(?:(?P<user>\w[\w.@+-]*)@)?"
    r"(?:(?:\[(?P<address>[0-9a-fA-F:.]+(?:%\w+)?)\]|(?P<name>\w[\w.+-]*))(?::(?P<port>[0-9]{1,5}))?"
    r"|(?P<bare>[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:.]*))"
)
_RESOLVE_SECONDS = 30
_DEEPEST_INCLUDE = 16
_CRITERIA_OF_PARAMIKO = {"all", "exec", "final", "host", "localuser", "originalhost", "user"}
_ONLY_FOR_SSH = {key.lower(): key for key in ("CanonicalizePermittedCNAMEs", "RefuseConnection")}
_SEND_ENV = re.compile(r"^\s*sendenv\b", re.IGNORECASE)
_DEFAULTS = {
    "port": ["22"],
    "identityfile": [f"~/.ssh/id_{kind}" for kind in ("ed25519", "ecdsa", "rsa")],
    "userknownhostsfile": ["~/.ssh/known_hosts ~/.ssh/known_hosts2"],
    "globalknownhostsfile": ["/etc/ssh/ssh_known_hosts /etc/ssh/ssh_known_hosts2"],
}


class BadSshConfig(SshError):
    """The destination or the configuration file is wrong."""


@dataclass(frozen=True)
class Destination:
    host: str
    user: str | None = None
    port: int | None = None

    @classmethod
    def parse(cls, text: str) -> "Destination":
        found = _DESTINATION.fullmatch(text.strip())
        port = int(found["port"]) if found and found["port"] else None
        if not found or (port is not None and not 0 < port < 65536):
            raise BadSshConfig(f"{text!r} is not an SSH destination; write [USER@]HOST[:PORT]")
        return cls(found["address"] or found["name"] or found["bare"], found["user"], port)

    def words(self, config_file: Path | None) -> list[str]:
        """The words for the end of an ssh command line."""
        options = {"-F": config_file, "-l": self.user, "-p": self.port}
        given = [str(word) for option in options.items() if option[1] for word in option]
        return [*given, "--", self.host]


@dataclass(frozen=True)
class HostConfig:
    destination: Destination
    file: Path | None
    #: The values by keyword, in lower case.
    values: Mapping[str, Sequence[str]]

    def text(self, keyword: str) -> str:
        value = next(iter(self.values.get(keyword, ())), "")
        return "" if value.lower() == "none" else value

    def flag(self, keyword: str, default: bool) -> bool:
        value = self.text(keyword).lower()
        return value not in ("no", "false") if value else default

    def number(self, keyword: str, default: int) -> int:
        value = self.text(keyword)
        return (value.isdecimal() and len(value) < 10 and int(value)) or default

    def allows(self, keyword: str, algorithm: str) -> bool:
        listed = self.text(keyword)
        if not listed or listed.startswith(("+", "^")):
            return True
        is_named = any(fnmatchcase(algorithm, each) for each in listed.lstrip("-").split(","))
        return is_named != listed.startswith("-")

    def paths(self, keyword: str) -> list[Path]:
        # `ssh -G` joins paths with spaces, and does not quote the spaces in them.
        lines = self.values.get(keyword, ())
        names = [name.strip('"') for line in lines for name in re.split(r' +(?="?[/~%])', line)]
        return [Path(os.path.expanduser(self.expanded(name))) for name in names if name != "none"]

    def expanded(self, text: str) -> str:
        tokens = {
            "%": "%", "h": self.host, "p": str(self.port), "r": self.user, "d": str(Path.home()),
            "n": self.destination.host, "k": self.text("hostkeyalias") or self.destination.host,
            "u": getpass.getuser(), "i": str(os.getuid()), "l": socket.gethostname(),
            "L": socket.gethostname().partition(".")[0],
        }  # fmt: skip
        text = os.path.expandvars(text)
        return re.sub("%(.)", lambda token: tokens.get(token[1], token[0]), text)

    @property
    def host(self) -> str:
        return self.text("hostname") or self.destination.host

    @property
    def port(self) -> int:
        return self.destination.port or self.number("port", 22)

    @property
    def user(self) -> str:
        return self.destination.user or self.text("user") or getpass.getuser()

    @property
    def environment(self) -> dict[str, str]:
        """What SendEnv and SetEnv offer to the server."""
        patterns = self.values.get("sendenv", ())
        sent = {k: v for k, v in os.environ.items() if any(fnmatchcase(k, p) for p in patterns)}
        return sent | dict(each.partition("=")[::2] for each in self.values.get("setenv", ())[::-1])

    @property
    def connect_seconds(self) -> int:
        return self.number("connecttimeout", 15)

    @property
    def alive_interval(self) -> int:
        return self.number("serveraliveinterval", 5)

    @property
    def host_key_policy(self) -> str:
        """StrictHostKeyChecking as yes, ask or accept-new. None lets a changed key through."""
        value = self.text("stricthostkeychecking").lower()
        if value in ("accept-new", "no", "off", "false"):
            return "accept-new"
        return "yes" if value in ("yes", "true") else "ask"


def resolve(destination: Destination, file: Path | None) -> HostConfig:
    read = _read_with_ssh if shutil.which("ssh") else _read_with_paramiko
    return HostConfig(destination, file, _DEFAULTS | read(destination, file))


def _read_with_ssh(destination: Destination, file: Path | None) -> dict[str, list[str]]:
    try:
        done = subprocess.run(
            ["ssh", "-G", *destination.words(file)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_RESOLVE_SECONDS,
            start_new_session=True,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SshError(f"ssh -G did not read the SSH configuration: {error}") from None
    if done.returncode:
        output = "; ".join(os.fsdecode(done.stderr).strip().splitlines())
        # ssh only quotes a byte-order mark, in octal.
        if r"\357\273\277" in output or r"\377\376" in output:
            output += "; it is UTF-16 or has a BOM, so save it as plain UTF-8"
        raise BadSshConfig(f"the SSH configuration cannot be read: {output}")
    values: dict[str, list[str]] = {}
    for line in os.fsdecode(done.stdout).splitlines():
        keyword, _, value = line.partition(" ")
        values.setdefault(keyword.lower(), []).append(value)
    return values


def _read_with_paramiko(destination: Destination, file: Path | None) -> dict[str, list[str]]:
    from paramiko import SSHConfig, SSHException

    usual = [Path.home() / ".ssh/config", Path("/etc/ssh/ssh_config")]
    given = {"User": destination.user, "Port": destination.port}
    lines = [f"{keyword} {value}" for keyword, value in given.items() if value]
    try:
        for path in [file] if file else filter(Path.exists, usual):
            folder = usual[0].parent if file else path.parent
            lines += ["Host *", *_with_includes(path, folder, destination.host, "Host *", 0)]
        # paramiko keeps only a keyword's first line, and every SendEnv counts.
        lines = [_SEND_ENV.sub(f"SendEnv{at}", line) for at, line in enumerate(lines)]
        return _in_ssh_format(SSHConfig.from_text("\n".join(lines)).lookup(destination.host))
    except (OSError, ValueError, SSHException) as error:
        raise BadSshConfig(f"the SSH configuration cannot be read: {error}") from None


def _in_ssh_format(found: Mapping[str, str | list[str] | None]) -> dict[str, list[str]]:
    overruled = [key for key in found if key in ("proxyjump", "proxycommand")][1:]
    values: dict[str, list[str]] = {"sendenv": []}
    for key, value in found.items():
        if not value or key in overruled:
            continue
        if key in _ONLY_FOR_SSH:
            raise ValueError(f"{_ONLY_FOR_SSH[key]} needs OpenSSH's ssh on PATH")
        if isinstance(value, list):
            values[key] = value
        elif key.startswith("sendenv"):
            for word in _words(value):
                kept = [each for each in values["sendenv"] if not fnmatchcase(f"-{each}", word)]
                values["sendenv"] = kept if word.startswith("-") else [*values["sendenv"], word]
        else:
            values[key] = _words(value) if key == "setenv" else [value]
    return values


def _words(text: str) -> list[str]:
    return list(takewhile(lambda word: not word.startswith("#"), shlex.split(text)))


def _with_includes(path: Path, folder: Path, host: str, block: str, depth: int) -> Iterator[str]:
    """Expand each Include, which paramiko ignores, and refuse a Match that it would misread."""
    from paramiko import SSHConfig

    if depth > _DEEPEST_INCLUDE:
        raise ValueError(f"{path} includes itself")
    if "\0" in (text := path.read_text("utf-8-sig", "surrogateescape")):
        raise ValueError(f"{path} is binary or UTF-16; save it as UTF-8 text")
    for number, line in enumerate(text.splitlines(), 1):
        keyword, rest = [*re.split(r"\s*=\s*|\s+", line.strip(), maxsplit=1), ""][:2]
        keyword = keyword.lower()
        if keyword == "match" and (unknown := _unknown_criterion(rest)):
            raise ValueError(f"{path}:{number}: Match {unknown} needs OpenSSH's ssh on PATH")
        if keyword in ("host", "match"):
            block = line
        if keyword == "setenv":
            yield f'SetEnv "{rest}"'  # paramiko takes off one pair of quotes.
        elif keyword != "include":
            yield line
        elif "applies" in SSHConfig.from_text(f"{block}\nApplies yes").lookup(host):
            for pattern in shlex.split(rest, comments=True):
                for name in sorted(glob.glob(str(folder / os.path.expanduser(pattern)))):
                    yield from _with_includes(Path(name), folder, host, block, depth + 1)
                    yield block


def _unknown_criterion(text: str) -> str | None:
    words = iter(shlex.split(text, comments=True))
    for word in words:
        criterion = word.lstrip("!")
        if criterion not in _CRITERIA_OF_PARAMIKO:
            return criterion
        if criterion not in ("all", "final"):
            next(words, None)
    return None
