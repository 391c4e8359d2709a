"""What renames and moves need in order to follow a name across modules."""
