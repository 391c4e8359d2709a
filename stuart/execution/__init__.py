"""Run a command on a tree: the sandbox, the environment and the work tree."""
