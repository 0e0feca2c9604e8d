"""Facts about a snapshot. Nothing here words a cause."""
