"""One module for each group of commands. A command parses, calls `Project` and prints."""
