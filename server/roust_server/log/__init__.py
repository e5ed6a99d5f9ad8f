"""The log, its snapshots and the drain lock."""
