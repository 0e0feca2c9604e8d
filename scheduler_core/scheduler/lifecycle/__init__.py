"""The moves of one job between its states: wait, start, stop, hold, release and leave."""
