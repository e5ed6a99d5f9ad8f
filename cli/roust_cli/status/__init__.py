"""What reads print for people."""
