"""Black-box tests of Nomad's HTTP API, which roust and Nomad must both pass."""
