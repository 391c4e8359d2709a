"""The public name of the MCP adapter."""

from stuart.adapters.mcp import INSTRUCTIONS, serve

__all__ = ["INSTRUCTIONS", "serve"]
