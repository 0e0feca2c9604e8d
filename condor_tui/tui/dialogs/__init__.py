"""Boxes that open over a pane to ask or to tell."""
