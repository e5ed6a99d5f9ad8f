"""The `roust` command."""
