import shutil
from contextlib import ExitStack, closing

import pytest

from scheduler_core.transport.ssh.runner import SshRunner
from tests.support.tmux import TmuxTerminal


@pytest.fixture(autouse=True)
def _nobody_at_the_terminal(monkeypatch):
    monkeypatch.setattr("condor_tui.cli.ssh_prompts.terminal_asker", lambda: None)
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)


@pytest.fixture(params=["paramiko", "system"])
def client(request):
    return request.param


@pytest.fixture
def connect(client):
    """Makes a runner for `head` in a configuration file."""
    with ExitStack() as runners:

        def make(server, ask=None, destination="head"):
            runner = SshRunner(
                destination, config_file=server.config, use_system_ssh=client == "system", ask=ask
            )
            return runners.enter_context(closing(runner))

        yield make


@pytest.fixture
def terminal(sshd):
    if not shutil.which("tmux"):
        pytest.skip("tmux is not installed")
    terminal = TmuxTerminal(sshd)
    yield terminal
    terminal.hang_up()
