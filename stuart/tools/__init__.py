"""Each tool defined once. The OpenAI, MCP, LangChain and CLI forms derive from it."""
