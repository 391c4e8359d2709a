"""What the names and imports in Python source mean, worked out without running it."""
