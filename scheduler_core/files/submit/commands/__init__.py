"""The submit commands, a module for each family."""
