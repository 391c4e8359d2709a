"""Edit records in a person's own editor, and take the result back through the gate."""
