"""Playing the real scheduler on a fork of the state, to see what would happen."""
