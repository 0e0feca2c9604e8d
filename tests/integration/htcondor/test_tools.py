import sys
import threading

import pytest

from scheduler_core.pools.condor.pool import CondorPool
from scheduler_core.transport.runner import LocalRunner, ToolError


def test_the_runner_passes_text_untouched():
    done = LocalRunner().run(
        ["sh", "-c", 'cat; printf %s "$0" >&2; exit 3', "$é"], seconds=60, stdin="a\r\n\udcff"
    )
    assert (done.status, done.out, done.err) == (3, "a\r\n\udcff", "$é")


def test_a_deadline_or_closing_ends_a_tool():
    runner, forever = LocalRunner(), [sys.executable, "-c", "import signal; signal.pause()"]
    with pytest.raises(ToolError, match="within"):
        runner.run(forever, seconds=0.1)
    threading.Timer(0.1, runner.close).start()
    with pytest.raises(ToolError, match="closed"):
        runner.run(forever, seconds=200)


def test_missing_tools_are_a_failure_and_not_an_empty_pool(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with CondorPool() as pool:
        for listing in (pool.snapshot(), pool.jobs(), pool.history(), pool.slots()):
            assert "not on PATH" in listing.failures[0].problem
