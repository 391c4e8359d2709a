"""The draft, and the commands around it: status, commit, log, revert and dependencies."""
