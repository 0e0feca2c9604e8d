"""A connection made with paramiko."""

import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from paramiko import Channel, ChannelException, SSHException, Transport

from scheduler_core.transport.runner import terminal_lender
from scheduler_core.transport.ssh import terminal
from scheduler_core.transport.ssh.child import Child, StderrReader
from scheduler_core.transport.ssh.config import BadSshConfig, Destination, HostConfig, resolve
from scheduler_core.transport.ssh.connection import Ask, NoSession, SshConnection, SshError
from scheduler_core.transport.ssh.host_keys import KnownHosts
from scheduler_core.transport.ssh.login import Keyring, Login

_BROKEN = (SSHException, OSError, EOFError)
_MOST_HOPS = 10
#: Keywords that change where we arrive or whom we trust, and that this client cannot follow.
_UNSUPPORTED = ("BindInterface", "KnownHostsCommand", "ProxyUseFdpass")
#: A socket that is bound to one of these can reach only that family.
_ANY_ADDRESS = {"inet": "0.0.0.0", "inet6": "::"}


class _TimedSocket:
    """The socket under a transport. It notes when the other end was last heard."""

    def __init__(self, inner: socket.socket | Channel) -> None:
        self._inner = inner
        self.heard_at = time.monotonic()

    def recv(self, size: int) -> bytes:
        data = self._inner.recv(size)
        self.heard_at = time.monotonic()
        return data

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)


class _Session:
    """A channel as a CommandStream, which raises only OSError even when its transport has gone."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    def sendall(self, data: bytes, /) -> None:
        try:
            self._channel.sendall(data)
        except _BROKEN as error:
            raise BrokenPipeError from error

    def recv(self, size: int, /) -> bytes:
        with suppress(*_BROKEN):
            return self._channel.recv(size)
        return b""

    def recv_stderr(self, size: int, /) -> bytes:
        with suppress(*_BROKEN):
            return self._channel.recv_stderr(size)
        return b""

    def close(self) -> None:
        # Closing wakes readers only once the server has answered, which a dead one never does.
        self._channel.in_buffer.close()
        self._channel.in_stderr_buffer.close()
        with suppress(*_BROKEN):
            self._channel.close()


class ParamikoConnection(SshConnection):
    def __init__(self, config: HostConfig, ask: Ask | None, keyring: Keyring) -> None:
        """Connect, or raise SshError."""
        self._ask, self._keyring = ask, keyring
        self._closed = threading.Event()
        self._opening, self._closing = threading.Lock(), threading.Lock()
        self._parts = ExitStack()
        self._proxy: StderrReader | None = None
        self._environment = config.environment
        route = _route(config)
        _refuse_unsupported(route)
        with self._parts:
            transport = None
            for hop in route:
                transport, self._timed_socket = self._connect(hop, transport, is_last=hop is config)
            assert transport
            self._transport, self._parts = transport, self._parts.pop_all()
        for work in (self._ping, self._listen):
            threading.Thread(target=work, args=(config,), daemon=True).start()

    def _connect(
        self, hop: HostConfig, via: Transport | None, *, is_last: bool
    ) -> tuple[Transport, _TimedSocket]:
        ask = None if hop.flag("batchmode", False) else self._ask
        try:
            known = KnownHosts(hop)
            link = self._dial(hop, via)
            timed_socket = _TimedSocket(link)
            transport = Transport(timed_socket)  # type: ignore[arg-type]
            self._parts.callback(_close_quietly, transport)
            transport.use_compression(is_last)
            # The wait for a login includes the time that the user takes to type.
            transport.banner_timeout, transport.auth_timeout = hop.connect_seconds, 600
            options = transport.get_security_options()
            options.key_types = known.key_types(options.key_types)
            transport.start_client(timeout=hop.connect_seconds)
            if not transport.initial_kex_done:
                raise TimeoutError("timed out")
            address = "" if via or self._proxy else link.getpeername()[0]
            known.check(transport.get_remote_server_key(), ask, address)
            Login(transport, hop, ask, self._keyring).run()
        except _BROKEN as error:
            role = "" if is_last else "the jump host "
            place = f"{role}{hop.host} port {hop.port}"
            output = self._proxy and self._proxy.text()
            cause = _cause(error) + (f" (ProxyCommand: {output})" if output else "")
            raise SshError(f"cannot connect to {place}: {cause}") from None
        return transport, timed_socket

    def _dial(self, hop: HostConfig, via: Transport | None) -> socket.socket | Channel:
        address, seconds = (hop.host, hop.port), hop.connect_seconds
        if via:
            return via.open_channel("direct-tcpip", address, ("127.0.0.1", 0), timeout=seconds)
        if command := hop.text("proxycommand"):
            proxy = Child(["/bin/sh", "-c", hop.expanded(command)])
            self._proxy = StderrReader(proxy)
            self._parts.callback(proxy.close)
            return proxy.socket
        local = hop.text("bindaddress") or _ANY_ADDRESS.get(hop.text("addressfamily").lower())
        connection = socket.create_connection(address, seconds, (local, 0) if local else None)
        self._parts.enter_context(connection)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection

    def _ping(self, config: HostConfig) -> None:
        """Send keepalives that need a reply. paramiko's own ask for none, and miss a dead link."""
        with suppress(*_BROKEN):
            while not self._closed.wait(config.alive_interval):
                self._transport.global_request("keepalive@openssh.com")

    def _listen(self, config: HostConfig) -> None:
        timeout = config.alive_interval * (config.number("serveralivecountmax", 3) + 1)
        while not self._closed.wait(1):
            if time.monotonic() - self._timed_socket.heard_at > timeout or not self.is_alive:
                self.close()

    @property
    def is_alive(self) -> bool:
        return self._transport.is_active()

    def start(self, command: str, seconds: float) -> _Session:
        with self._new_channel(seconds) as channel:
            channel.exec_command(command)
        return _Session(channel)

    def run_on_terminal(self, command: str, seconds: float) -> None:
        with self._new_channel(seconds) as channel, channel, terminal_lender.get()():
            terminal.run_on_terminal(channel, command)

    @contextmanager
    def _new_channel(self, seconds: float) -> Iterator[Channel]:
        try:
            # paramiko keeps the cause of a refusal in one place for all threads.
            with self._opening:
                channel = self._transport.open_session(timeout=seconds)
            for name, value in self._environment.items():
                channel.set_environment_variable(os.fsencode(name), os.fsencode(value))
            yield channel
        except _BROKEN as error:
            problem = NoSession if isinstance(error, ChannelException) else SshError
            raise problem(f"SSH could not start a command: {_cause(error)}") from None

    def close(self) -> None:
        with self._closing:
            self._closed.set()
            self._parts.close()


def _close_quietly(transport: Transport) -> None:
    with suppress(*_BROKEN):
        transport.close()


def _cause(error: Exception) -> str:
    if isinstance(error, ChannelException):
        return error.text.lower() or "the server refused"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if "protocol banner" in str(error):
        return "no SSH server answered"
    return str(error) or "the connection was closed"


def _refuse_unsupported(route: list[HostConfig]) -> None:
    for hop in route:
        for keyword in _UNSUPPORTED:
            if hop.text(keyword.lower()).lower() not in ("", "no"):
                raise BadSshConfig(
                    f"{hop.destination.host} has {keyword} in the SSH configuration, which the "
                    "built-in client cannot follow; use --system-ssh"
                )
    if route[-1].text("remotecommand"):
        raise BadSshConfig(
            f"{route[-1].destination.host} has a RemoteCommand, and the tools would not run inside "
            "it; if they need not, use --system-ssh, which leaves it out"
        )


def _route(config: HostConfig, depth: int = 0) -> list[HostConfig]:
    """The hops to a host. As in ssh, only the first jump host may have a ProxyJump of its own."""
    if depth > _MOST_HOPS:
        raise BadSshConfig(f"the ProxyJump of {config.destination.host} leads round in a circle")
    names = filter(None, config.text("proxyjump").split(","))
    jumps = [resolve(Destination.parse(config.expanded(name)), config.file) for name in names]
    return [*_route(jumps[0], depth + 1), *jumps[1:], config] if jumps else [config]
