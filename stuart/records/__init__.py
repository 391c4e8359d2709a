"""Records, files and trees as plain values: splitting, joining and comparing them. No I/O."""
