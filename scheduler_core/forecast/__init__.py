"""What would happen under another policy."""
