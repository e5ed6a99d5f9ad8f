"""roust, timed through its Python client, beside Nomad's recorded figures."""
