"""References and search, derived from a tree and kept in `.stuart/`."""
