"""The simulator: roust's own servers, agents and client, over a simulated clock, network, log and host."""
