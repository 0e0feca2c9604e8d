import threading
from queue import SimpleQueue
from unittest.mock import Mock

import pytest

from condor_tui.tui.runtime.pool_reader import PoolReader, ReaderCallbacks
from scheduler_core.pools import BadRequest
from tests.support.waiting import wait_until

_PATIENCE = 60


def callbacks(**given):
    return ReaderCallbacks(**{name: given.get(name, Mock()) for name in ReaderCallbacks._fields})


@pytest.mark.parametrize("finish_opening", [False, True])
def test_a_pool_that_opens_after_the_reader_was_closed_is_closed_unread(finish_opening):
    is_opening, may_open, is_closed = (threading.Event() for _ in range(3))
    pool = Mock(close=is_closed.set)

    def open_pool():
        is_opening.set()
        may_open.wait(_PATIENCE)
        return pool

    reader = PoolReader(open_pool, callbacks(), finish_opening=finish_opening)
    assert is_opening.wait(_PATIENCE)
    closer = threading.Thread(target=reader.close)
    closer.start()
    wait_until(lambda: reader._poller._is_stopped)
    closer.join(0.05 if finish_opening else _PATIENCE)
    assert closer.is_alive() is finish_opening
    may_open.set()
    assert is_closed.wait(_PATIENCE)
    pool.snapshot.assert_not_called()


def test_a_pool_that_could_not_be_opened_is_not_tried_again():
    errors, open_pool = SimpleQueue(), Mock(side_effect=BadRequest("no such pool"))
    reader = PoolReader(open_pool, callbacks(not_opened=errors.put), finish_opening=True)
    assert str(errors.get(timeout=_PATIENCE)) == "no such pool"
    reader._poller.wake().result(_PATIENCE)
    open_pool.assert_called_once()
