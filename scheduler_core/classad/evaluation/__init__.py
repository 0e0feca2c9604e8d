"""Syntax tree to value."""
