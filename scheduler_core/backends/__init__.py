"""The places where one run of a job can be started, watched and stopped."""
