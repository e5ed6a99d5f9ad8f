"""A whole cluster on one machine, on loopback, for trying things and for tests."""
