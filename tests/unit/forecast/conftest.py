import pytest

from scheduler_core.forecast import monte_carlo
from scheduler_core.forecast.replay import run
from tests.support.scripted_pool import scripted  # noqa: F401


@pytest.fixture(autouse=True)
def few_runs(monkeypatch):
    monkeypatch.setattr(monte_carlo, "_MOST_RUNS", 12)
    monkeypatch.setattr(run, "_MOST_RUNS", 5)
