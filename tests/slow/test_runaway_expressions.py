"""Each runs until its budget is spent."""

import pytest

from scheduler_core.classad import BudgetExceeded
from tests.support.runaways import RUNAWAYS, run

__all__ = ["run"]


@pytest.mark.parametrize("name", RUNAWAYS)
def test_a_runaway_is_stopped(run, name):
    with pytest.raises(BudgetExceeded):
        run("a", RUNAWAYS[name])
