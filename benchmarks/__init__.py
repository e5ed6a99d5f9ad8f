"""roust and Nomad on the same workloads, both through Nomad's HTTP API."""
