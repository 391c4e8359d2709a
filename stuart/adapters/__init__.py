"""Stuart's tools for other agents. Each adapter only calls `Project`."""
