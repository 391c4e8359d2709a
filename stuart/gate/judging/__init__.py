"""Decide from test runs which failures block a candidate, and explain them."""
