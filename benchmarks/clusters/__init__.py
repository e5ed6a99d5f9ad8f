"""Throwaway clusters of roust and of Nomad, alike from outside. The conformance tests use them too."""
