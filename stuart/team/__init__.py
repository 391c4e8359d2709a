"""Finish a git merge, rebase or cherry-pick that stopped on the database."""
