"""The endpoints that the leader answers, by subject."""
