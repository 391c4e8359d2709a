"""Run pytest in a warm worker, and keep its outcomes."""
