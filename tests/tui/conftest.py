"""What makes an app cheap enough to start afresh for each test."""

import gc

import pytest
from textual.css.stylesheet import Stylesheet

_parse_rules = Stylesheet._parse_rules
_parsed = {}


def _parse_rules_once(stylesheet, css, **options):
    key = (css, *options.items(), *stylesheet._variables.items())
    if key not in _parsed:
        _parsed[key] = _parse_rules(stylesheet, css, **options)
    return _parsed[key]


@pytest.fixture(autouse=True)
def _cheap_apps(monkeypatch):
    monkeypatch.setattr(Stylesheet, "_parse_rules", _parse_rules_once)
    # A test that changes its pool waits for the next read.
    monkeypatch.setattr("condor_tui.tui.runtime.pool_reader._SECONDS_BETWEEN_READS", 0.25)
    # As in the real console, no collection runs while the app is in use.
    gc.disable()
    yield
    gc.collect(0)
    gc.enable()
