"""The tables of the cluster, and their indexes."""
