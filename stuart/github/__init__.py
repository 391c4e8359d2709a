"""Issues and pull requests, through `gh`, and the steps of the GitHub Action."""
