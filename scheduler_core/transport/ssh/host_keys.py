"""Checking a host's key against known_hosts files.

paramiko's own reader knows no wildcards, and fails on any @revoked or @cert-authority line.
"""

import base64
import hmac
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from paramiko import HostKeys, PKey

from scheduler_core.transport.ssh.config import HostConfig
from scheduler_core.transport.ssh.connection import Ask, Challenge, LoginRefused, ReplyKind

_ENTRY = re.compile(r"\s*(@\S+\s+)?([^#\s]\S*)\s+(\S+)\s+(\S+)")
_REVOCATION_LIST = b"SSHKRL\n"


class _Entry(NamedTuple):
    marker: str
    kind: str
    key: str
    place: str


class KnownHosts:
    """What is known of one host."""

    def __init__(self, config: HostConfig) -> None:
        self._config = config
        host, alias = config.host.lower(), config.text("hostkeyalias").lower()
        self._name = alias or self._with_port(host)
        self._own_files = config.paths("userknownhostsfile")
        self._files = [*self._own_files, *config.paths("globalknownhostsfile")]
        self._entries = self._entries_of(self._name)
        # As in ssh, entries with no port vouch for a key on any port, but never show a change.
        self._portless = self._entries_of(alias or host)

    def _with_port(self, host: str) -> str:
        return host if self._config.port == 22 else f"[{host}]:{self._config.port}"

    def _entries_of(self, name: str) -> list[_Entry]:
        return [entry for file in self._files for entry in _entries(file, name)]

    def key_types(self, offered: Sequence[str]) -> list[str]:
        """The key types that the configuration allows, known ones first. Raises LoginRefused."""
        allowed = [each for each in offered if self._config.allows("hostkeyalgorithms", each)]
        if not allowed:
            raise LoginRefused(
                f"the built-in client has none of the HostKeyAlgorithms of {self._name}; "
                "use --system-ssh"
            )
        return sorted(allowed, key=self._knows, reverse=True)

    def _knows(self, algorithm: str) -> bool:
        kind = "ssh-rsa" if algorithm.startswith("rsa-") else algorithm
        return any(e.kind == kind and not e.marker for e in self._entries or self._portless)

    def check(self, key: PKey, ask: Ask | None, address: str) -> None:
        """Check the server's key. `address` is empty behind a proxy. Raises LoginRefused."""
        shown = f"{key.get_name()} {key.fingerprint}"
        if place := self._revocation(key):
            raise LoginRefused(f"the host key of {self._name} is revoked in {place} ({shown})")
        least = self._config.number("requiredrsasize", 1024)
        if key.get_name() == "ssh-rsa" and key.get_bits() < least:
            raise LoginRefused(
                f"the host key of {self._name} has fewer bits than RequiredRSASize, {least}"
            )
        if self._config.flag("checkhostip", False) and address not in ("", self._config.host):
            self._check_address(key, address)
        known = [entry for entry in self._entries if not entry.marker]
        if any(e.key == key.get_base64() and not e.marker for e in known or self._portless):
            return
        if not known and (keyword := self._other_source_of_trust()):
            raise LoginRefused(
                f"the host key of {self._name} is not in known_hosts ({shown}), and the built-in "
                f"client cannot follow {keyword}; use --system-ssh"
            )
        if known:
            raise LoginRefused(
                f"the host key of {self._name} has changed, so it is refused: somebody may be "
                f"intercepting the connection. It is now {shown}; if the host's administrator "
                f"confirms that, remove the old key at {known[0].place}"
            )
        self._approve(shown, ask)
        self._remember(key)

    def _check_address(self, key: PKey, address: str) -> None:
        entries = self._entries_of(self._with_port(address))
        known = [entry for entry in entries if entry.kind == key.get_name() and not entry.marker]
        if known and all(entry.key != key.get_base64() for entry in known):
            raise LoginRefused(
                f"{known[0].place} has another key for the address of {self._name}, and "
                "CheckHostIP is on; remove it if it is out of date, or use --system-ssh"
            )

    def _other_source_of_trust(self) -> str | None:
        keywords = ["VerifyHostKeyDNS", "GSSAPIKeyExchange"]
        if re.fullmatch(r"localhost|::1|127\.[0-9.]+", self._config.host):
            keywords.append("NoHostAuthenticationForLocalhost")
        return next((each for each in keywords if self._config.flag(each.lower(), False)), None)

    def _revocation(self, key: PKey) -> str | None:
        for entry in [*self._entries, *self._portless]:
            if entry.marker == "@revoked" and entry.key == key.get_base64():
                return entry.place
        for file in self._config.paths("revokedhostkeys"):
            listed = file.read_bytes()
            if listed.startswith(_REVOCATION_LIST):
                raise LoginRefused(f"{file} is a binary revocation list; use --system-ssh")
            if key.get_base64().encode() in listed.split():
                return str(file)
        return None

    def _approve(self, shown: str, ask: Ask | None) -> None:
        policy = self._config.host_key_policy
        if policy == "accept-new":
            return
        has_authority = any(entry.marker == "@cert-authority" for entry in self._entries)
        if ask is None or policy == "yes":
            advice = "check it, and connect once from a terminal"
            if policy == "yes":
                advice = "StrictHostKeyChecking is on, so add it to known_hosts yourself"
            if has_authority:
                advice = "for a host certificate, use --system-ssh"
            raise LoginRefused(f"the host key of {self._name} is unknown ({shown}); {advice}")
        lines = [f"The host key of {self._name} is unknown. Its fingerprint is", shown]
        if has_authority:
            lines.append("It may have a certificate, which only --system-ssh can check.")
        question = "\n".join([*lines, "Trust it, and remember it? (yes/no)"])
        answer = ask(Challenge(self._config.destination.host, question, ReplyKind.YES_OR_NO)) or ""
        if answer.strip().lower() not in ("y", "yes") and answer.strip() != shown.split()[1]:
            raise LoginRefused(f"the host key of {self._name} was not accepted ({shown})")

    def _remember(self, key: PKey) -> None:
        is_hashed = self._config.flag("hashknownhosts", False)
        name = HostKeys.hash_host(self._name) if is_hashed else self._name
        # If the key cannot be saved, the question is only put again next time.
        with suppress(OSError):
            for path in self._own_files[:1]:
                path.parent.mkdir(0o700, exist_ok=True)
                with path.open("a+b") as file:
                    file.seek(max(0, file.tell() - 1))
                    gap = "" if file.read(1) in (b"", b"\n") else "\n"
                    file.write(f"{gap}{name} {key.get_name()} {key.get_base64()}\n".encode())


def _entries(file: Path, name: str) -> Iterator[_Entry]:
    try:
        lines = file.read_text("utf-8-sig", "replace").split("\n")
    except (FileNotFoundError, NotADirectoryError):
        return
    for number, line in enumerate(lines, 1):
        if (found := _ENTRY.match(line)) and _names(found[2], name):
            yield _Entry((found[1] or "").strip().lower(), found[3], found[4], f"{file}:{number}")


def _names(hosts: str, name: str) -> bool:
    if hosts.startswith("|1|"):
        try:
            salt, digest = map(base64.b64decode, hosts.split("|")[2:])
        except ValueError:
            return False
        return hmac.digest(salt, name.encode(), "sha1") == digest
    matching = [each for each in hosts.lower().split(",") if _fits(each.lstrip("!"), name)]
    return bool(matching) and not any(each.startswith("!") for each in matching)


def _fits(pattern: str, name: str) -> bool:
    """Match a host pattern. fnmatch would take the brackets of [host]:port for a set."""
    if "*" not in pattern and "?" not in pattern:
        return pattern == name
    return bool(re.fullmatch(re.escape(pattern).replace(r"\*", ".*").replace(r"\?", "."), name))
