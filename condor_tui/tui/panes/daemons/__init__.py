"""The Daemons pane: each daemon with its verdict, and the keys that reconfigure and restart it."""
