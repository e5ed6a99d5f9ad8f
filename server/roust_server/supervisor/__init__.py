"""`roust server`: it runs nats-server and the scheduler, and keeps the bus in step with the roster."""
