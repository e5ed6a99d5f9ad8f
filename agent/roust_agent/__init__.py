"""The node agent: it runs what the leader assigns, and reports what happens."""
