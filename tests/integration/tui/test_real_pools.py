"""The console as a new user meets it: real keys, on real daemons and in a real terminal."""

import os
import pty
import select
import signal
import subprocess
import sys
import termios

import psutil
import pytest

from condor_tui.settings.source_spec import CondorSource, SampleSource
from condor_tui.sources.open import open_unwrapped
from tests.support.real_condor import NEVER_RUNS, SLEEPER
from tests.support.settings import write_settings
from tests.support.tui import running
from tests.support.waiting import wait_until


async def test_on_htcondor_it_lists_holds_releases_and_debugs(condor):
    first = condor.submit(NEVER_RUNS, 2)
    second = condor.submit(NEVER_RUNS, user="bob")
    async with running(open_unwrapped(CondorSource())) as terminal:
        listed = condor.queue("Owner")
        assert len(listed) == 3
        await terminal.sees("3 jobs", *[f"{job} {owner} ○ idle" for job, owner in listed.items()])

        await terminal.go_to(f"{second}.0 bob")
        await terminal.press("h")
        await terminal.sees("Hold 1 job?")
        await terminal.press("y")
        await terminal.sees(f"{second}.0 bob ■ held")
        assert condor.queue() == {f"{first}.0": "1", f"{first}.1": "1", f"{second}.0": "5"}

        await terminal.press("3")
        await terminal.is_on("Held by a person")
        await terminal.press("r")
        await terminal.sees("Release 1 job?")
        await terminal.press("y")
        await terminal.sees("No job is held.")
        assert set(condor.queue().values()) == {"1"}

        await terminal.press("1")
        await terminal.go_to(f"{first}.1 alice")
        await terminal.press("d")
        await terminal.sees(f"MY job {first}.1", "─ Requirements ─")
        await terminal.is_on("TARGET.NoSuchAttribute is true false ← decides")


async def test_on_htcondor_a_column_reads_what_the_listing_leaves_out(condor):
    condor.submit(NEVER_RUNS + "\n+Near = Far + 1\n+Far = 41\n")
    write_settings(
        """[expressions.queue]\na = 'Near'\nb = 'Nowhere'\n[columns]\nqueue = ['A', 'B']"""
    )
    async with running(open_unwrapped(CondorSource())) as terminal:
        await terminal.is_on("42 undefined")
        await terminal.press("C", "n")
        await terminal.type('opaque = eval(strcat("F", "ar"))\r')
        await terminal.sees("[x] OPAQUE")
        await terminal.press("enter")
        await terminal.is_on("42 41 undefined")


async def test_on_the_demo_jobs_run_and_one_can_be_held_and_released():
    async with running(open_unwrapped(SampleSource("demo")), (140, 50)) as terminal:
        await terminal.press("b")
        await terminal.type("/fit-curves")
        await terminal.press("enter")
        await terminal.sees(without=["running 0"])
        await terminal.is_on("○ idle")
        for key, question, status in (("h", "Hold 1 job?", "■ held"), ("r", "Release 1", "○ idle")):
            await terminal.press(key)
            await terminal.sees(question)
            await terminal.press("y")
            await terminal.is_on(status)


class Shell:
    """`condor-tui` in a pseudo-terminal of its own."""

    def __init__(self, *arguments):
        self.master, slave = pty.openpty()
        self.process = subprocess.Popen(
            ["setsid", "--ctty", sys.executable, "-m", "condor_tui", *arguments],
            stdin=slave,
            stdout=slave,
            stderr=slave,
            env={**os.environ, "TERM": "xterm-256color", "COLUMNS": "120", "LINES": "40"},
        )
        os.close(slave)
        self.output = b""

    def read(self):
        try:
            while self.master and select.select([self.master], [], [], 0)[0]:
                self.output += os.read(self.master, 65536)
        except OSError:
            pass  # It has closed its end.
        return self.output.decode(errors="replace")

    def stall(self):
        """From now on, its writes block."""
        slave = os.open(f"/proc/{self.process.pid}/fd/1", os.O_WRONLY | os.O_NOCTTY)
        termios.tcflow(slave, termios.TCOOFF)
        os.close(slave)

    def hang_up(self):
        if self.master:
            os.close(self.master)
        self.master = None


@pytest.mark.skipif(sys.platform != "linux", reason="it needs util-linux's setsid")
@pytest.mark.parametrize("way_out", ["q", "SIGTERM", "hang-up", "stalled hang-up"])
def test_the_demo_opens_in_a_terminal_and_every_way_out_leaves_no_process(way_out):
    shell = Shell("--demo")
    try:
        wait_until(lambda: "alice" in shell.read(), "a user of the pool on the screen")
        family = psutil.Process(shell.process.pid).children(recursive=True)
        assert family
        if way_out == "q":
            os.write(shell.master, b"q")
        elif way_out == "SIGTERM":
            shell.process.send_signal(signal.SIGTERM)
        elif way_out == "hang-up":
            shell.hang_up()
        else:
            shell.stall()
            shell.process.send_signal(signal.SIGHUP)
        wait_until(lambda: shell.read() and shell.process.poll() is not None, "the console to end")
        assert psutil.wait_procs(family, timeout=60)[1] == []
        if "hang-up" not in way_out:
            assert shell.process.returncode == {"q": 0, "SIGTERM": 143}[way_out]
            assert "\x1b[?1049l" in shell.read(), "the terminal was not given back"
            assert "Traceback" not in shell.read()
    finally:
        shell.process.kill()
        shell.process.wait()
        shell.hang_up()


async def test_with_no_source_the_demo_is_offered():
    async with running(None, read_only=True) as terminal:
        await terminal.sees("Try the demo", "Start a pool on this machine")
        await terminal.press("d")
        await terminal.sees("read-only", "alice", without=["Try the demo"])


async def test_on_htcondor_an_applied_fix_makes_the_stuck_jobs_run(condor):
    cluster = condor.submit(SLEEPER + 'requirements = TARGET.OpSyss == "LINUX"\n', 2)
    async with running(open_unwrapped(CondorSource())) as terminal:
        await terminal.is_on(f"{cluster}.*")
        await terminal.sees("Never:", "f Fix:")
        await terminal.press("f")
        await terminal.sees("Fix 2 jobs?")
        await terminal.press("y")
        await terminal.sees("✓ Fix 2 jobs")
        await terminal.press("R")
        await terminal.sees("Reschedule?")
        await terminal.press("y")
        await terminal.until(lambda: set(condor.queue().values()) == {"2"}, "both jobs to run")


async def test_on_htcondor_a_factory_is_counted_and_goes_with_its_batch(condor):
    cluster = condor.submit(NEVER_RUNS + "max_materialize = 2\n", 50)
    async with running(open_unwrapped(CondorSource())) as terminal:
        await terminal.sees("2 jobs + 48 unmade")
        await terminal.go_to(f"{cluster}.*")
        await terminal.press("x")
        await terminal.sees("Remove 2 jobs?", "1 factory: 48 unmade jobs")
        await terminal.press("y")
        await terminal.until(lambda: not condor.queue(), "an empty queue")
