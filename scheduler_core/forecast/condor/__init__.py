"""The model of HTCondor's negotiator, run forward in time."""
