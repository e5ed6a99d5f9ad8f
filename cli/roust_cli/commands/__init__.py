"""One module for each top-level command, imported only when it is used."""
