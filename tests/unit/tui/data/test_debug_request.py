import pytest

from condor_tui.tui.data.debug_request import read_time


def test_times_as_people_type_them():
    now = 1_800_000_000
    assert read_time("+1h 30 min", now) == now + 5400
    assert read_time("-2d", now) == now - 2 * 86400
    assert 0 <= read_time("18:00", now) - now < 86400
    assert read_time("2027-01-01T00:00Z", now) == 1_798_761_600
    for bad in ("soon", "25:00", "+99999999999999d"):
        with pytest.raises(ValueError, match="write"):
            read_time(bad, now)
