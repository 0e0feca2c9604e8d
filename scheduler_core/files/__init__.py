"""Readers of the files that HTCondor users write: submit files, condor_config, cron fields."""
