"""The agent's state machines. Pure: no I/O, clock or randomness."""
