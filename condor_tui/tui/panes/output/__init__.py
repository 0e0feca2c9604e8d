"""The Output page."""
