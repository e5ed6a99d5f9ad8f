"""Answers to queries, read from the state."""
