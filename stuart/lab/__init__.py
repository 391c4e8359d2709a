"""Measure the agent on problem sets, and evolve its prompts."""
