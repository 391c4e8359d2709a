"""Three-way merges by record: three trees in, one out."""
