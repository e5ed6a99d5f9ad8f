"""Answering what clients ask of this node. It is imported with the first request."""
