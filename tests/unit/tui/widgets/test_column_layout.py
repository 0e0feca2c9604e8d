from itertools import product

import pytest
from rich.cells import cell_len

from condor_tui.columns.column import Column
from condor_tui.common.styled_text import plain
from condor_tui.tui.data.table.table_data import TableData
from condor_tui.tui.widgets.column_layout import ColumnLayout, MeasuredCell


def test_columns_give_way_in_order_and_the_flexible_one_takes_the_rest():
    table_data = TableData(
        [Column("A", str), Column("B", str, expendable=1), Column("C", str, 99, 5)]
    )
    assert ColumnLayout.fitted(table_data, [10, 10, 50], 102).widths == {0: 10, 1: 10, 2: 50}
    assert ColumnLayout.fitted(table_data, [10, 10, 50], 32).widths == {0: 10, 1: 10, 2: 5}
    assert ColumnLayout.fitted(table_data, [10, 10, 50], 22).widths == {0: 10, 2: 7}


@pytest.mark.parametrize("width", range(1, 45))
def test_a_line_fills_the_table_exactly_whatever_its_cells_hold(width):
    columns = [
        Column("A", str),
        Column("B", str, is_numeric=True),
        Column("C", str, 99, 5),
    ]
    ruling = ColumnLayout.fitted(TableData(columns), [6, 4, 20], width)
    for texts in product(["", "7", "日本語の長い名前です", "a\x1bb\u0301"], repeat=3):
        line = plain(ruling.line([("  ", "")], list(map(MeasuredCell.of, texts))))
        assert cell_len(line) == width - 1
        assert "\x1b" not in line


def test_numbers_stand_to_the_right_and_an_empty_cell_keeps_its_place():
    columns = [Column("A", str), Column("B", str, is_numeric=True), Column("C", str)]
    ruling = ColumnLayout.fitted(TableData(columns), [3, 3, 3], 17)
    lines = [
        ruling.line([("> ", "")], list(map(MeasuredCell.of, row))) for row in ("a1c", ["", "", "c"])
    ]
    assert list(map(plain, lines)) == ["> a      1  c   ", ">           c   "]
