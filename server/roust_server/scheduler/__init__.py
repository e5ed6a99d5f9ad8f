"""Decides what to place, stop and update for one job. Pure: no I/O, clock or randomness."""
