"""Pure values: split source into records, join them, rewrite one. No I/O."""
