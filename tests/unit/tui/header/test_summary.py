from condor_tui.tui.data.trends import Figures, Trends
from condor_tui.tui.header.summary import sparkline


def test_trends_cover_ten_minutes_and_do_not_magnify_small_changes():
    trends = Trends()
    for second in range(3600):
        trends.add(
            Figures(max(0, second - 3000), 10_000 + second // 3500, 99 * (second < 2990)), second
        )
    assert [sparkline(trends, name, 6) for name in ("idle", "running", "held")] == [
        "▁▂▃▄▅▆",
        "▁▁▁▁▁▁",
        "",
    ]
