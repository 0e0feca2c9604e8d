"""The page of one job or slot."""
