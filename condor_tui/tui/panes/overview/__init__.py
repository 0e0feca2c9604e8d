"""The Overview pane: the pool's health, its use over time and its largest users, in one look."""
