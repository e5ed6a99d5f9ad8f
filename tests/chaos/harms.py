"""What a fault may rightly cause on its machines. The promises excuse these, and nothing else."""

SILENCE = "silence"  # the node cannot be heard, so it may be marked down
KILLS_TASKS = "kills tasks"
FULL_DISK = "full disk"  # a daemon may give up, and an exit may not reach the disk
