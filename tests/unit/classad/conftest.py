import time

import pytest


@pytest.fixture(autouse=True)
def zone(request):
    """UTC, or the zone that a test is parametrized with."""
    name = getattr(request, "param", "UTC")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", name)
        time.tzset()
        yield name
    time.tzset()
