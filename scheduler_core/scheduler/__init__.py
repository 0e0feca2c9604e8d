"""The embedded scheduler, as a pure state machine."""
