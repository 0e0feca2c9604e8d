"""The Holds pane."""
