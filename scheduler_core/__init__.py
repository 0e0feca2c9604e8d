"""A reusable scheduler that speaks HTCondor's languages."""
