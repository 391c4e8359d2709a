"""The gate as a hook of another agent, or of git.

An agent's hook runs twice a turn, so `turns` and what it imports load little but `subprocess`.
"""
