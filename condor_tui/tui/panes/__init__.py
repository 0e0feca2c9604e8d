"""The full-size views that the number keys switch between."""
