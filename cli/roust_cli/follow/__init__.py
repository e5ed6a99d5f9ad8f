"""Following work that takes time, until it ends or can go no further."""
