"""The server: it follows the log, and leads when nobody else does."""
