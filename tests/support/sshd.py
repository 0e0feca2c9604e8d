"""A real sshd on loopback, with keys, configuration and known_hosts of its own.

`sshd` gives one that logs root in by key; `start_sshd(CONFIG)` gives more. The client's
configuration calls it `head`, and reaches it through `.link`, which a test can cut or freeze.
"""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

from tests.support.waiting import wait_until

only_paramiko = pytest.mark.parametrize("client", ["paramiko"])
SSHD = "/usr/sbin/sshd"


def make_key(path, kind="ed25519", passphrase=""):
    for old in (path, Path(f"{path}.pub")):
        old.unlink(missing_ok=True)
    subprocess.run(["ssh-keygen", "-q", "-t", kind, "-N", passphrase, "-f", path], check=True)
    return path


def public(path):
    """As in known_hosts, such as "ssh-ed25519 AAAA..."."""
    return " ".join(Path(f"{path}.pub").read_text().split()[:2])


class User:
    """Answers a login's questions, in this order."""

    def __init__(self, *answers):
        self.answers, self.asked = list(answers), []

    def __call__(self, challenge):
        self.asked.append(challenge)
        return self.answers.pop(0)


class Link:
    """Listens on a free port, and passes each connection on to an sshd of its own."""

    def __init__(self, serve):
        self._serve = serve
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._sockets, self._servers = [], []
        self._frozen = set()
        self.is_up = True
        self.connections = self.bytes_down = 0
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                if not self.is_up:
                    client.close()
                    continue
                self.connections += 1
                with socket.create_server(("127.0.0.1", 0)) as listener:
                    server = socket.create_connection(listener.getsockname())
                    with listener.accept()[0] as theirs:
                        self._servers.append(self._serve(theirs))
                self._sockets += [client, server]
                for ends in ((client, server, False), (server, client, True)):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source, sink, is_down):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                self.bytes_down += len(data) * is_down
                if source not in self._frozen:
                    sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def cut(self):
        for end in self._sockets:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def freeze(self):
        """The open connections lose all that is sent, as when a laptop changes networks."""
        self._frozen.update(self._sockets)

    @contextmanager
    def down(self):
        self.is_up = False
        self.cut()
        yield
        self.is_up = True

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self.cut()
        for server in self._servers:
            with suppress(subprocess.TimeoutExpired):
                server.wait(5)
            server.kill()
            server.wait()
        for end in (self._listener, *self._sockets):
            end.close()


class Sshd:
    def __init__(self, folder, config):
        self.folder = folder
        #: The account's home on the far side, with its start-up files.
        self.home = folder / "home"
        self.home.mkdir()
        self.host_key, self.key = make_key(folder / "host_key"), make_key(folder / "key")
        self.known_hosts, self.config = folder / "known_hosts", folder / "config"
        self.authorized_keys, self.log = folder / "authorized_keys", folder / "log"
        self.authorized_keys.write_text(public(self.key) + "\n")
        self.configure_server(config)
        self.link = Link(self._serve)
        self.name = f"[127.0.0.1]:{self.link.port}"
        self.known_hosts.write_text(f"{self.name} {public(self.host_key)}\n")
        self.configure()

    def _serve(self, connection):
        command = [SSHD, "-i", "-f", self.folder / "sshd_config", "-E", self.log]
        return subprocess.Popen(command, stdin=connection, stdout=connection)

    def configure_server(self, first=""):
        """For the connections that follow."""
        (self.folder / "sshd_config").write_text(
            f"{first}\nHostKey {self.host_key}\nAuthorizedKeysFile {self.authorized_keys}\n"
            f"SetEnv HOME={self.home}\nStrictModes no\nUsePAM no\nPermitUserRC no\n"
            "PasswordAuthentication no\nKbdInteractiveAuthentication no\nPermitRootLogin yes\n"
        )

    def configure(self, first="", *, key=None):
        """The client's file. In `first`, a value wins over ours."""
        self.config.write_text(f"{first}\n{self.entry('head', key)}")

    def entry(self, alias, key=None):
        return client_entry(alias, self.link.port, key or self.key, self.known_hosts)

    def on_login(self, env):
        """Only a login shell gets these."""
        lines = [f"export {name}='{value}'\n" for name, value in env.items()]
        (self.home / ".profile").write_text("".join(lines))

    @property
    def options(self):
        return ["--ssh", "head", "--ssh-config", str(self.config)]


def client_entry(alias, port, key, known_hosts):
    return (
        f"Host {alias}\n HostName 127.0.0.1\n Port {port}\n User root\n IdentityFile {key}\n"
        f" UserKnownHostsFile {known_hosts}\n GlobalKnownHostsFile /dev/null\n IdentityAgent none\n"
    )


@contextmanager
def running_sshd(config=""):
    if not (os.path.exists(SSHD) and shutil.which("ssh")):
        pytest.skip("OpenSSH's server and client are not installed")
    if os.geteuid() != 0:
        pytest.skip("the test sshd needs root")
    # sshd will not start without this empty folder, which its service would make.
    Path("/run/sshd").mkdir(0o755, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="sshd-") as folder:
        server = Sshd(Path(folder), config)
        try:
            yield server
        finally:
            server.link.close()


@contextmanager
def running_agent(folder, *keys):
    """Gives its socket."""
    address = folder / "agent"
    agent = subprocess.Popen(["ssh-agent", "-D", "-a", address], stdout=subprocess.DEVNULL)
    try:
        wait_until(address.exists, "the agent")
        env = os.environ | {"SSH_AUTH_SOCK": str(address)}
        subprocess.run(["ssh-add", "-q", *keys], env=env, check=True)
        yield address
    finally:
        agent.send_signal(signal.SIGTERM)
        agent.wait()


@pytest.fixture
def start_sshd():
    with ExitStack() as servers:
        yield lambda config="": servers.enter_context(running_sshd(config))


@pytest.fixture
def sshd(start_sshd):
    return start_sshd()


def whoami(runner):
    return runner.run(["id", "-un"], seconds=60).out.strip()
