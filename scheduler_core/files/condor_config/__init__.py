"""condor_config files, read as HTCondor's daemons read them. No command is ever run."""
