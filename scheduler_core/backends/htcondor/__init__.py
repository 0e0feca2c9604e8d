"""Runs as jobs of a real HTCondor schedd."""
