"""Drivers turn a task's `config` into something that the keeper can start."""
