"""condor_config files, read as HTCondor's daemons read them. No command is ever run."""

from scheduler_core.files.condor_config.reader import Config, read_config

__all__ = ["Config", "read_config"]
