"""The `ask` pipeline: roles, one tool loop, context packing and prompts."""
