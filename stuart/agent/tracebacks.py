"""The records that a pasted traceback names."""

import re

from stuart.records.tree import Tree

_FRAME = re.compile(
    r'File "(?P<path>[^"\n]{1,500})", line (?P<line>\d{1,9})(?:, in (?P<function>\w+))?'
    r"|^(?P<short_path>[^\s:]{1,500}):(?P<short_line>\d{1,9}):",
    re.MULTILINE,
)


def records_in(text: str, tree: Tree) -> list[str]:
    """Innermost first. The traceback may come from another machine, or from older code."""
    names = []
    for frame in _FRAME.finditer(text):
        path = path_in(tree, frame["path"] or frame["short_path"])
        target = tree.find(f"{path}:{frame['line'] or frame['short_line']}") if path else None
        module, function = tree.module(path) if path else None, frame["function"]
        if module and function and not (target and function in (target.source or "")):
            moved = (record.name for record in module.records if record.short_name == function)
            names += [tree.name_of(module.path, name) for name in moved]
        elif target:
            names.append(target.name)
    return list(dict.fromkeys(reversed(names)))


def path_in(tree: Tree, path: str) -> str | None:
    """The project's file that a path from anywhere ends in."""
    parts = path.replace("\\", "/").rpartition("site-packages/")[2].split("/")
    starts = range(1 if "site-packages" in path else len(parts))
    suffixes = ("/".join(parts[start:]) for start in starts)
    return next((one for end in suffixes for one in (end, f"src/{end}") if one in tree), None)
