"""Work in a real child process."""

import os
import subprocess
import sys

import psutil
import pytest

from condor_tui.tui.runtime.child_process import in_child_process
from condor_tui.tui.runtime.key_priority import Superseded, running_task
from scheduler_core.pools import PoolError
from tests.support import child_work
from tests.support.paths import ROOT
from tests.support.waiting import wait_until


def test_the_child_has_the_lowest_priority_and_no_terminal():
    pid, niceness, group, terminals = in_child_process(child_work.about_itself)
    assert pid == group != os.getpid()
    assert (niceness, any(terminals)) == (19, False)


def test_an_error_and_a_death_reach_the_caller():
    with pytest.raises(ValueError, match="no good"):
        in_child_process(child_work.failing)
    with pytest.raises(PoolError, match="ended early"):
        in_child_process(child_work.killed)


def test_cancelling_kills_the_child():
    pids = [0]
    with pytest.raises(Superseded), running_task(lambda: pids[-1] > 0, is_awaited=True):
        in_child_process(child_work.for_ever, lambda pid, _: pids.append(pid))
    assert not psutil.pid_exists(pids[-1])


def test_the_child_ends_with_a_parent_that_is_killed():
    program = """if True:
        from condor_tui.tui.runtime.child_process import in_child_process
        from tests.support.child_work import for_ever
        in_child_process(for_ever, lambda pid, _: pid and print(pid, flush=True))
    """
    env = os.environ | {"PYTHONPATH": str(ROOT)}
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, env=env) as ours:
        child = psutil.Process(int(ours.stdout.readline()))
        ours.kill()

    def has_ended():
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(has_ended, "the child's end")
