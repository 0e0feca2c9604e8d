"""The scheduler in memory, on a virtual clock."""
