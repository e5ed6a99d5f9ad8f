"""One small process per node that is the parent of all tasks, and outlives the agent."""
