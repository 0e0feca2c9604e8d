"""The Leases pane."""
