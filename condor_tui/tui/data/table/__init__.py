"""Rows, filters and export for any table."""
