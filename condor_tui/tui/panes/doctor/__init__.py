"""The Doctor pane."""
