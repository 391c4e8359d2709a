"""Stuart: code as small records, changed through tools, gated by tests."""
