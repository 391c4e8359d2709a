"""Records to files, and files back to bytes."""
