"""Starting a server or an agent: joining, if it has not, and then running."""
