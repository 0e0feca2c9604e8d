from condor_tui.tui.data.trends import column_of, in_columns
from scheduler_core.recording.moment import Figures, Moment


def moment(time, *, is_after_gap=False):
    return Moment(time, Figures(0, 0, 0), is_after_gap, False, interval=10)


def test_a_moment_fills_the_columns_until_the_next_but_not_a_gap():
    moments = [moment(11), moment(12), moment(45), moment(105, is_after_gap=True)]
    columns = [[each.time for each in column] for column in in_columns(moments, 0, 150, 15)]
    assert columns == [
        [], [11, 12], [12], [12], [45], [45], [45], [], [], [], [105], [105], [105], [], []
    ]  # fmt: skip


def test_a_time_is_marked_in_the_column_that_has_its_moment():
    for time in range(1, 101):
        assert in_columns([moment(time)], 0, 100, 8)[column_of(time, 0, 100, 8)]
        assert not any(in_columns([moment(time)], 0, 100, 8)[: column_of(time, 0, 100, 8)])
