"""roust alone, at 10,000 nodes and 500,000 allocs."""
