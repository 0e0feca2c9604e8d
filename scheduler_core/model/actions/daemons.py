"""Actions on HTCondor's daemons."""
