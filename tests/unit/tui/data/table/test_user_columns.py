import pytest

from condor_tui.common.styled_text import plain
from tests.support.tables import jobs_with, table_of


def cells(table_data):
    return [plain(table_data.columns[-1].cell(row.item, 0)) for row in table_data.rows]


def test_values_sort_as_what_they_are_with_the_unknown_last():
    jobs = jobs_with([{"N": 1}, {"N": 10}, {}, {"N": 9.5}, {"N": "b"}, {"N": "A"}])
    assert cells(table_of(jobs, "N", unread=1)) == ["…", "9.5", "10", "A", "b", "…", "undefined"]
    assert cells(table_of(jobs, "N", is_descending=True))[1:] == [
        "b",
        "A",
        "10",
        "9.5",
        "1",
        "undefined",
    ]


@pytest.mark.parametrize(
    ("values", "summary"), [([2, 2], "2"), ([7, 2, 3], "2 to 7"), ([1, True, "1"], "3 values")]
)
def test_a_group_sums_up_the_values_under_it(values, summary):
    assert cells(table_of(jobs_with([{"N": each} for each in values]), "N"))[0] == summary
