import pytest

from scheduler_core.pools.condor.pool import CondorPool
from scheduler_core.transport.runner import LocalRunner


class WatchedRunner(LocalRunner):
    """The real tools, with a record of the calls, and optionally as another user."""

    def __init__(self, prefix=()):
        super().__init__()
        self.prefix, self.calls = prefix, []
        #: Called before each tool; it may return a shorter deadline.
        self.before = lambda argv: None

    def run(self, argv, *, seconds, stdin=""):
        self.calls.append(list(argv))
        seconds = self.before(argv) or seconds
        return super().run([*self.prefix, *argv], seconds=seconds, stdin=stdin)


@pytest.fixture
def connect():
    """`connect(condor, user=None, **options)` gives a CondorPool, with its runner as `.runner`."""
    pools = []

    def open_pool(condor, user=None, **options):
        runner = WatchedRunner(condor.become(user))
        pools.append(CondorPool(runner=runner, **options))
        pools[-1].runner = runner
        return pools[-1]

    yield open_pool
    for pool in pools:
        pool.close()


@pytest.fixture
def pool(condor, connect):
    return connect(condor)
