from condor_tui.tui.settings_check import checked_keys
from condor_tui.tui.widgets.key_bar import key_name


def test_arrows_are_named_where_they_would_look_like_other_keys(monkeypatch):
    monkeypatch.setenv("LC_ALL", "C")
    assert [key_name(each) for each in ("down", "left", "pageup")] == ["Down", "Left", "PgUp"]
    assert checked_keys({"table.up": ["↓"], "table.down": ["Up"]})[1] == {}
