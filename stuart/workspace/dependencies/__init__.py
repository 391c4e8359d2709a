"""Installing, adding and removing a project's dependencies."""
