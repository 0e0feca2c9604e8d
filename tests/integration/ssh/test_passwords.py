"""Passwords and second factors. A real sshd would need system accounts and PAM for these."""

import socket
import threading
from contextlib import suppress

import paramiko
import pytest

from scheduler_core.transport.ssh.connection import LoginRefused, ReplyKind
from tests.support.sshd import User
from tests.support.waiting import wait_until

PROMPTS = [("Token:", True), ("Code:", False)]


class PasswordServer(paramiko.ServerInterface):
    """It wants each of `methods` in turn, and runs no commands."""

    def __init__(self, methods):
        self.left = list(methods)

    def get_allowed_auths(self, username):
        return self.left[0]

    def check_channel_request(self, kind, number):
        return paramiko.OPEN_SUCCEEDED

    def _judge(self, method, is_right):
        if not is_right or self.left[0] != method:
            return paramiko.AUTH_FAILED
        if len(self.left) == 1:
            return paramiko.AUTH_SUCCESSFUL
        self.left.pop(0)
        return paramiko.AUTH_PARTIALLY_SUCCESSFUL

    def check_auth_password(self, username, password):
        return self._judge("password", password == "sesame")

    def check_auth_interactive(self, username, submethods):
        return paramiko.InteractiveQuery("Second factor", "Look at your token.", *PROMPTS)

    def check_auth_interactive_response(self, responses):
        return self._judge("keyboard-interactive", responses == ["blue", "123456"])


@pytest.fixture
def start_server(sshd):
    """Puts a PasswordServer where the client's configuration looks for `head`."""
    transports = []

    def serve(methods):
        with suppress(OSError):
            while True:
                transport = paramiko.Transport(listener.accept()[0])
                transport.add_server_key(paramiko.PKey.from_path(sshd.host_key))
                transports.append(transport)
                transport.start_server(threading.Event(), PasswordServer(methods))

    def start(*methods):
        threading.Thread(target=serve, args=(methods,), daemon=True).start()
        return transports

    with socket.create_server(("127.0.0.1", 0)) as listener:
        sshd.configure(f"Port {listener.getsockname()[1]}\nStrictHostKeyChecking accept-new")
        yield start
        listener.shutdown(socket.SHUT_RDWR)
    for transport in transports:
        transport.close()


def test_a_password_and_then_a_second_factor(sshd, start_server, connect):
    start_server("password", "keyboard-interactive")
    user = User("slip", "sesame", "blue", "000000", "blue", "123456")
    assert connect(sshd, user).connect().is_alive
    assert not user.answers
    assert "Token:" in user.asked[2].text
    assert user.asked[0].reply is user.asked[3].reply is ReplyKind.SECRET


def test_three_wrong_passwords_end_it(sshd, start_server, connect):
    start_server("password")
    with pytest.raises(LoginRefused, match="password"):
        connect(sshd, User("a", "b", "c")).connect()


def test_with_nobody_to_ask_it_fails_at_once(sshd, start_server, connect):
    start_server("keyboard-interactive")
    with pytest.raises(LoginRefused, match="keyboard-interactive"):
        connect(sshd).connect()


def test_giving_up_at_the_second_factor(sshd, start_server, connect):
    start_server("keyboard-interactive")
    with pytest.raises(LoginRefused, match="cancelled"):
        connect(sshd, User(None)).connect()


@pytest.mark.parametrize("client", ["paramiko"])
def test_reconnecting_asks_only_for_the_second_factor(sshd, start_server, connect):
    transports = start_server("password", "keyboard-interactive")
    user = User("sesame", "blue", "123456", "blue", "123456")
    runner = connect(sshd, user)
    first = runner.connect()
    transports[0].close()
    wait_until(lambda: not first.is_alive, "the drop to be noticed")
    assert runner.connect().is_alive
    assert not user.answers
    assert user.asked[1].text == "Second factor\nLook at your token.\nToken:"
    assert user.asked[1].reply is ReplyKind.TEXT
