"""Rewrite one module, changing only the lines that an edit is about."""
