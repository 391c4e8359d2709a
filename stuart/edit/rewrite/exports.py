"""Edit a module's `__all__`."""

import ast

from stuart.analysis.names import exported
from stuart.edit.rewrite.lists import without_items
from stuart.edit.rewrite.text import SourceText, Splice, rewritten, spliced, syntax_of
from stuart.records.model import Module


def without_export(module: Module, name: str) -> Module:
    if "__all__" not in module.text:
        return module
    tree, source = syntax_of(module.text), SourceText(module.text)
    entries = [entry for entry in exported(tree) if entry.value == name]
    splices = []
    for node in ast.walk(tree):
        if isinstance(node, ast.List | ast.Tuple) and any(one in entries for one in node.elts):
            kept = [one for one in node.elts if one not in entries]
            if isinstance(node, ast.Tuple) and len(kept) < 2:
                only = "".join(f"{source.text[source.start(x) : source.end(x)]}," for x in kept)
                splices.append(Splice(source.start(node), source.end(node), f"({only})"))
            else:
                splices += without_items(source, node.elts, entries)
    return rewritten(module, spliced(module.text, splices))
