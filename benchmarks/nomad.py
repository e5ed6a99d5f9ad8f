"""Nomad 1.11.3 on the same workloads, through its HTTP API: medians of three runs on a 2-core VM."""

FIGURES = {
    "one task started (ms)": 130,
    "one task reported running (ms)": 583,
    "100 tasks started (s)": 8.9,
    "memory of 3 nodes with them (MB)": 5439,
    "memory of 3 idle nodes (MB)": 103,
    "200 batch tasks done (s)": 200 / 13.7,
    "10,000 placements on 1,000 nodes (s)": 10_000 / 808,
    "memory of the server, 1,000 nodes (MB)": 458,
    "10,000 placements on 10,000 nodes (s)": 10_000 / 731,
    "memory of the server, 10,000 nodes (MB)": 554,
    "2,000 small jobs placed (s)": 2000 / 180,
    "20 updated, 2 at a time (s)": 16.5,
    "20 drained and replaced, 5 at a time (s)": 10.0,
    "a dead node's work replaced (s)": 22.0,
}
