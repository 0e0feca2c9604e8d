"""The History pane."""
