"""The program as a process: completion, progress, closed pipes and signals."""

import os
import pty
import shutil
import signal
import subprocess
import sys

import pytest

from tests.support.paths import SNAPSHOTS

PROGRAM = [sys.executable, "-m", "condor_tui"]
MIXED = ["--snapshot", str(SNAPSHOTS / "mixed")]


@pytest.mark.parametrize(
    ("line", "expected"),
    [("rel", ["release", "relay"]), ("queue --con", ["--constraint", "--condor"])],
)
def test_bash_completes(cli, line, expected):
    script = f"""{cli("completion", "bash").out}
        COMP_WORDS=(condor-tui {line}); COMP_CWORD={len(line.split())}
        _shtab_condor_tui; echo "${{COMPREPLY[@]}}" """
    assert subprocess.check_output(["bash"], input=script, text=True).split() == expected


@pytest.mark.parametrize("shell", ["zsh", "fish", "tcsh"])
def test_other_shells_take_their_scripts(cli, tmp_path, shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    script = cli("completion", shell).out
    (tmp_path / "script").write_text(script)
    done = subprocess.run([shell, "-n", tmp_path / "script"], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    assert "what-if" in script


def closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    return open(writing, "w")


@pytest.mark.parametrize("words", [["--help"], [*MIXED, "queue", "-long"], ["eval", "1"]])
def test_a_closed_pipe_ends_it_quietly(words):
    with closed_pipe() as pipe:
        done = subprocess.run([*PROGRAM, *words], stdout=pipe, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize("jobs", [1, 2000], ids=["at the last flush", "while it prints"])
def test_a_closed_pipe_does_not_hide_a_failure(jobs):
    words = [*PROGRAM, *MIXED, "rm", *(f"3.{proc}" for proc in range(jobs))]
    with closed_pipe() as pipe:
        done = subprocess.run(words, stdout=pipe, stderr=subprocess.PIPE)
    assert done.returncode == 1
    assert b"Traceback" not in done.stderr


def test_a_closed_pipe_ends_a_batch_whose_input_stays_open():
    words = [*PROGRAM, "eval", "--batch"]
    with closed_pipe() as pipe, subprocess.Popen(words, stdin=subprocess.PIPE, stdout=pipe) as run:
        os.write(run.stdin.fileno(), b'{"expr": "1"}\n')
        assert run.wait(timeout=120) == 0


def test_an_action_goes_on_when_nobody_reads_its_notes():
    with closed_pipe() as pipe:
        words = [*PROGRAM, *MIXED, "rm", "3.0", "--dry-run"]
        assert b"would remove" in subprocess.check_output(words, stderr=pipe)


def test_a_full_disk_is_named():
    with open("/dev/full", "w") as full:
        done = subprocess.run([*PROGRAM, "eval", "1"], stdout=full, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (2, b"condor-tui: No space left on device\n")


def test_long_work_shows_on_a_terminal_and_ctrl_c_wipes_it(tmp_path):
    os.mkfifo(tmp_path / "never.sub")
    screen, terminal = pty.openpty()
    program = subprocess.Popen(
        [*PROGRAM, "lint", tmp_path / "never.sub"],
        stderr=terminal,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    # This opens only once the program reads it, so the signal cannot land in an import.
    with program, open(tmp_path / "never.sub", "w"):
        shown = os.read(screen, 100)
        program.send_signal(signal.SIGINT)
    os.write(terminal, b"$")
    while not shown.endswith(b"$"):
        shown += os.read(screen, 100)
    os.close(screen)
    os.close(terminal)
    assert program.returncode == 130
    _, *frames, wiped, prompt = shown.decode().split("\r")
    assert {frame.partition(":")[0] for frame in frames} == {"Checking"}
    assert (wiped, prompt) == (" " * len(frames[-1]), "$")
