"""Logging in from inside the TUI."""

import asyncio
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from condor_tui.settings.model import Profile
from condor_tui.settings.source_spec import SshSource
from condor_tui.tui.app import CondorApp
from scheduler_core.transport.ssh.config import resolve
from tests.support.sshd import make_key, public
from tests.support.tui import Terminal

SLOW = 90


@pytest.fixture
def locked(sshd):
    """Its host key is unknown, and the user's key has a passphrase."""
    sshd.on_login({"PATH": Path(sys.executable).parent})
    sshd.authorized_keys.write_text(public(make_key(sshd.key, passphrase="q/[b] ?")))
    sshd.known_hosts.unlink()
    return sshd


@asynccontextmanager
async def opening(source):
    app = CondorApp(source and Profile.unsaved(source))
    try:
        async with app.run_test(size=(120, 24)) as pilot:
            yield Terminal(pilot)
    finally:
        await asyncio.to_thread(app.close_pool)


async def waits_for(terminal, text):
    await terminal.until(lambda: text in terminal.text, text, SLOW)


async def test_the_questions_come_as_dialogs_and_a_drop_shows(locked, daemon, client):
    daemon.submit("sleep 600")
    source = SshSource("head", locked.config, client == "system", state=str(daemon.state))
    async with opening(source) as terminal:
        await waits_for(terminal, "SHA256:")
        await terminal.type("\r")
        await terminal.sees("type yes or no")
        await terminal.type("yes\r")
        await waits_for(terminal, "assphrase")
        await terminal.type("q/[b] ")
        await terminal.sees("••••••", without=["[b]"])
        await terminal.type("?\r")
        await waits_for(terminal, "running 1")
        with locked.link.down():
            await waits_for(terminal, "STALE")
        if client == "system":
            await waits_for(terminal, "assphrase")
            await terminal.type("q/[b] ?\r")
        await waits_for(terminal, "just now")


async def test_giving_up_ends_the_app_with_the_cause(locked):
    async with opening(SshSource("head", locked.config)) as terminal:
        await waits_for(terminal, "SHA256:")
        terminal.app.screen.action_close()
        await terminal.until(lambda: terminal.app.failure, "the failure", SLOW)
    assert "was not accepted" in str(terminal.app.failure)
    assert not locked.known_hosts.exists()


async def test_the_welcome_screen_offers_ssh_and_comes_back_after_a_failure(locked, monkeypatch):
    monkeypatch.setattr(
        "scheduler_core.transport.ssh.runner.resolve", lambda host, _: resolve(host, locked.config)
    )
    async with opening(None) as terminal:
        await terminal.sees("Connect to a head node by SSH")
        await terminal.press("s")
        await terminal.type("root@head\r")
        await waits_for(terminal, "SHA256:")
        await terminal.type("no\r")
        await waits_for(terminal, "Try the demo")
        await terminal.sees("✗ root@head: the host key")
