"""`ssh -t head condor-tui`, with tmux as the user's terminal."""

import base64
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from condor_tui.tui.runtime.ascii_fallback import clipboard_request, takes_only_ascii
from tests.support.paths import SNAPSHOTS
from tests.support.waiting import wait_until

PROGRAM = shlex.join([sys.executable, "-m", "condor_tui"])
DUMP = f"--snapshot {SNAPSHOTS / 'dead-node'}"


def processes_with(variable, value):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get(variable) == value:
                found.append(process)
    return found


@pytest.mark.parametrize("around", ["", "screen", "tmux"])
def test_it_draws_and_copies_to_the_users_own_clipboard(terminal, around):
    if around and not shutil.which(around):
        pytest.skip(f"{around} is not installed")
    command = f"{PROGRAM} {DUMP}"
    if around == "screen":
        command = f"SCREENDIR=$HOME/screens screen -c /dev/null {command}"
    if around == "tmux":
        inner = "tmux -S $HOME/tmux -f /dev/null start \\; set -g set-clipboard on"
        command = f"TERM=xterm {inner} \\; new {command}"
    terminal.log_in(command)
    try:
        terminal.sees("Largest users")
        terminal.tmux("send-keys", "1", "/", "5.0", "Enter")
        terminal.sees("1 of 5 jobs")
        terminal.tmux("send-keys", "y")
        assert wait_until(lambda: terminal.tmux("show-buffer"), "the clipboard") == "5.0"
    finally:
        terminal.tmux("send-keys", "C-c")
        wait_until(lambda: not processes_with("HOME", str(terminal.server.home)), "it to end")


@pytest.mark.parametrize(
    ("setting", "allowed"),
    [("TERM=xterm", r"[0-7]|[349][0-79]|10[0-7]"), ("NO_COLOR=1", r"[0-7]|[34]9")],
)
def test_it_keeps_to_the_terminals_colours(terminal, setting, allowed):
    terminal.log_in(f"{setting} {PROGRAM} {DUMP}")
    codes = re.findall(r"\x1b\[([\d;]*)m", terminal.sees("Largest users", "-e"))
    assert codes
    assert all(re.fullmatch(allowed, code) for code in ";".join(codes).split(";"))


@pytest.mark.parametrize("setting", ["LANG=C", "LC_ALL=POSIX"])
def test_in_the_c_locale_it_draws_in_ascii(terminal, setting):
    terminal.log_in(f"{setting} {PROGRAM} {DUMP}")
    assert terminal.sees("Largest users").isascii()
    terminal.tmux("send-keys", "?")
    assert terminal.sees("Keys").isascii()


def test_a_clock_that_ticks_costs_a_few_bytes_and_a_hang_up_leaves_no_process(terminal, daemon):
    """The header's age is the measure of time here: with the daemon gone, it counts seconds."""
    daemon.submit("sleep 600", "hold = true", 30)
    terminal.log_in(f"{PROGRAM} --state {daemon.state}")
    terminal.sees("Held 30 jobs")
    terminal.tmux("send-keys", "1")
    terminal.sees("Held:")
    daemon.end()
    terminal.sees("STALE")

    def age():
        return int(re.search(r"STALE (\d+) s", terminal.sees("STALE"))[1])

    wait_until(lambda: age() >= 5, "the screen to settle")
    start, before = age(), terminal.server.link.bytes_down
    wait_until(lambda: age() >= start + 4, "four more seconds")
    assert (terminal.server.link.bytes_down - before) / (age() - start) < 1000
    assert processes_with("HOME", str(terminal.server.home))
    terminal.hang_up()
    wait_until(
        lambda: not processes_with("HOME", str(terminal.server.home)), "every process to end"
    )


def test_a_command_asks_on_the_terminal_and_killing_it_leaves_no_process(terminal, daemon, client):
    server, mark = terminal.server, str(terminal.server.folder)
    server.on_login({"PATH": sys.executable.rpartition("/")[0]})
    server.known_hosts.unlink()
    daemon.submit("sleep 600")
    options = [*server.options, *["--system-ssh"] * (client == "system"), "--state", daemon.state]
    terminal.start("env", f"MARK={mark}", sys.executable, "-m", "condor_tui", *options, "wait")
    terminal.sees("(yes/no")
    terminal.tmux("send-keys", "yes", "Enter")

    def far_side():
        return processes_with("HOME", str(server.home))

    def is_relay(process):
        # The login's short-lived processes may end while we look.
        with suppress(psutil.NoSuchProcess):
            return "relay" in process.cmdline()

    wait_until(lambda: any(map(is_relay, far_side())), "the relay")
    psutil.Process(int(terminal.tmux("display", "-p", "#{pane_pid}"))).kill()
    wait_until(lambda: not processes_with("MARK", mark) + far_side(), "every process to end")


@pytest.mark.parametrize("redirection", ["2>$HOME/errors", "2>&-"])
def test_it_draws_wherever_stderr_goes(terminal, redirection):
    errors = terminal.server.home / "errors"
    errors.touch()
    terminal.log_in(f"{PROGRAM} {DUMP} {redirection}; echo status $?; read _")
    terminal.sees("Largest users")
    terminal.tmux("send-keys", "q")
    assert "Largest users" not in terminal.sees("status 0")
    assert errors.read_text() == ""


@pytest.mark.parametrize("redirection", [">/dev/null", "</dev/null", ">&-", "<&-", "| cat"])
def test_with_its_input_or_output_elsewhere_it_says_so(terminal, redirection):
    terminal.log_in(f"{PROGRAM} {DUMP} {redirection}; read _")
    terminal.sees("needs a terminal as its input and its output")


def test_a_question_is_seen_wherever_stderr_goes(terminal, daemon):
    daemon.submit("sleep 600", "hold = true")
    terminal.log_in(f"{PROGRAM} --state {daemon.state} rm --constraint true 2>/dev/null; read _")
    terminal.sees("Go ahead?")
    terminal.tmux("send-keys", "y", "Enter")
    terminal.sees("1.0  done")


def test_with_no_terminal_it_says_what_to_use(sshd):
    command = ["ssh", "-F", sshd.config, "head", f"{PROGRAM} {DUMP}"]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 2
    assert "ssh -t" in done.stderr
    assert "queue, slots" in done.stderr


def test_screen_gets_a_long_request_in_pieces(monkeypatch):
    monkeypatch.delenv("TMUX", raising=False)
    monkeypatch.setenv("STY", "1.pts")
    pieces = re.findall(r"\x1bP(.*?)\x1b\\", clipboard_request("é" * 1000))
    assert max(map(len, pieces)) <= 256
    assert "".join(pieces) == f"\x1b]52;c;{base64.b64encode('é'.encode() * 1000).decode()}\a"


@pytest.mark.parametrize(
    ("env", "is_ascii"),
    [
        ({"LANG": "de_DE.utf8"}, False),
        ({"LANG": "C", "LC_CTYPE": "UTF-8"}, False),
        ({"LANG": "en_US.ISO-8859-1"}, True),
        ({}, False),
        ({"STY": "1.pts"}, True),
    ],
)
def test_which_locales_get_ascii(monkeypatch, env, is_ascii):
    monkeypatch.setattr("os.environ", env)
    assert takes_only_ascii() is is_ascii
