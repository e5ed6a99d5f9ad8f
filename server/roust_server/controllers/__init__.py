"""Decides what commands, reports and timers change. Pure: no I/O, clock or randomness."""
