"""The questions about names that editable files ask."""

from stuart.analysis.names import bound_names, exported, is_filler

__all__ = ["bound_names", "exported", "is_filler"]
