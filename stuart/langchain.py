"""The public name of the LangChain adapter."""

from stuart.adapters.langchain import tools

__all__ = ["tools"]
