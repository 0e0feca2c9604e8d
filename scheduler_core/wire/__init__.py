"""Versioned messages between the daemon, its clients and its workers."""
