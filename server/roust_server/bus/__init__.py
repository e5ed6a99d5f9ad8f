"""Running nats-server, and minting the credentials that it accepts."""
