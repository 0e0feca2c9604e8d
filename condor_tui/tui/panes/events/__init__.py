"""The Events page: what the recording saw change."""
