"""The Slots pane."""
