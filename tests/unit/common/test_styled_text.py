from condor_tui.common.styled_text import bar, plain


def test_a_bar_is_empty_only_for_nothing_and_full_only_for_everything():
    assert [plain(bar(n, 1000, 3)) for n in (0, 1, 999, 1000)] == ["···", "╸··", "━━╸", "━━━"]
