"""Nomad's HTTP API. It keeps no state and has no rights: it translates, and asks with the caller's token."""
