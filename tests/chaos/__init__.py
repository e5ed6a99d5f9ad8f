"""Real servers and nodes in containers, under faults. docs/chaos.md is the manual."""
