"""Isolation for every command that comes from a project or a model."""
