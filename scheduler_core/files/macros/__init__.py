"""The `$(NAME)` language that submit files and condor_config share."""
