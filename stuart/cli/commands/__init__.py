"""One module for each group of commands. Each imports the library only when it runs."""
