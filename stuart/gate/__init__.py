"""Judge a tree: checks, test selection, the worker, the verdict."""
