"""Small mechanisms that know nothing of HTCondor."""
