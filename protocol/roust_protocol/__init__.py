"""What servers, agents and clients share: the model, the messages and the bus connection."""

__version__ = "0.1.0"
