"""The DAG page: one DAG's verdict and progress, and its nodes as a tree."""
