"""Speed, as ratios to real HTCondor in the same run."""
