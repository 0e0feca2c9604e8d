"""The terminal console: TUI, command line and daemon entry point."""
