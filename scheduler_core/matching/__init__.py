"""The one matcher, for the scheduler, the diagnoses and the debugger."""
