from condor_tui.tui.header.summary import sparkline
from scheduler_core.recording.moment import Figures, Moment


def test_trends_cover_ten_minutes_and_do_not_magnify_small_changes():
    def moment(second):
        figures = Figures(max(0, second - 3000), 10_000 + second // 3500, 99 * (second < 2990))
        return Moment(second, figures, False, False)

    moments = list(map(moment, range(0, 9000, 5)))
    assert [sparkline(moments, name, 3600, 6) for name in ("idle", "running", "held")] == [
        "▁▂▃▄▅▆",
        "▁▁▁▁▁▁",
        "",
    ]
