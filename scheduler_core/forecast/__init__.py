"""What will happen, and what would happen under another policy."""
