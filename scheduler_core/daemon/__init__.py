"""The shell around the state machine: store, socket server, main loop and job event log."""
