"""The Debugger pane."""
