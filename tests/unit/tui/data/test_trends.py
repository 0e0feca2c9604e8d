from condor_tui.tui.data.trends import SECONDS_KEPT, Figures, Trends


def trends_of(idle_by_second):
    trends = Trends()
    for second, idle in idle_by_second:
        trends.add(Figures(idle, 0, 0), second)
    return trends


def test_a_short_burst_shows_however_long_the_chart_is():
    trends = trends_of((second, 900 if second == 1000 else 3) for second in range(0, 3601, 5))
    assert trends.peaks("idle", 3600, 3600, 6) == [3, 900, 3, 3, 3, 3]


def test_a_time_that_was_not_read_is_a_gap_and_not_a_zero():
    trends = trends_of([(30, 4), (40, 5), (110, 0), (120, 6)])
    expected = [None, None, 4, 5, 5, None, None, None, None, None, 0, 6]
    assert trends.peaks("idle", 120, 120, 12) == expected


def test_old_samples_are_dropped():
    trends = trends_of((second, 1) for second in range(0, 2 * SECONDS_KEPT + 1, 600))
    assert trends.seconds_covered(2 * SECONDS_KEPT) == SECONDS_KEPT - 600
