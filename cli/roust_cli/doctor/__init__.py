"""`roust doctor`: `evidence` asks the cluster, and the rest judge what it said, with no I/O."""
