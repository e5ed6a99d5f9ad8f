"""roust's records and views as Nomad's JSON. These are pure functions."""
