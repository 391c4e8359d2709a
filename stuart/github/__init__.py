"""Issues and pull requests, through `gh`."""
