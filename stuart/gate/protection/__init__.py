"""Keep existing tests from being changed without a person's approval."""
