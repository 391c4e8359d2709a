"""Choose the tests that a change can affect."""
