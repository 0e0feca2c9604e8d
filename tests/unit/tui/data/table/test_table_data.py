from condor_tui.tui.data.table.table_data import Folds, Row, TableData


def test_a_folded_row_stands_for_its_members():
    group = Row("group", None, [Row("a", None), Row("b", None)], ["a", "b"])
    roots = [Row("first", None), group]
    assert TableData([], roots, Folds(open_by_default=True)).position("b") == 3
    assert TableData([], roots, Folds(open_by_default=False)).position("b") == 1
