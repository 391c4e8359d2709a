"""The project's interpreter and its packages."""
