"""Tracebacks and the output of checks: find the records they name, hide the source they quote."""

import re
from collections.abc import Callable
from dataclasses import replace

from stuart.gate.verdict import Finding, Verdict
from stuart.records.lines import split_lines
from stuart.records.tree import Tree

_FRAME = re.compile(
    r'File "(?P<path>[^"\n]{1,500})", line (?P<line>\d{1,9})(?:, in (?P<function>\w+))?'
    r"|^(?P<short_path>[^\s:]{1,500}):(?P<short_line>\d{1,9}):",
    re.MULTILINE,
)
_WHOLE_FRAME = re.compile(
    r'^[ \t|]*File "([^"\n]+)", line \d+.*\n(?:[ |]{4}(?![ |]*File ").*\n)*', re.MULTILINE
)
_FRAMES = re.compile(f"(?:{_WHOLE_FRAME.pattern})+", re.MULTILINE)
_FEW_FRAMES = 2
_PYTHON_FILE = re.compile(r"(?<![\w./-])[\w./-]{1,500}\.py\b")
# pytest marks a quoted line with `>`; linters put its number and a bar or a sign before it.
_MARGIN = re.compile(r"^(?:>|\d*\s*[|+-])\s*")


def records_in(text: str, tree: Tree) -> list[str]:
    """The records in a traceback, innermost first. It may be from another machine or older code."""
    names = []
    for frame in _FRAME.finditer(text):
        path = _project_path(tree, frame["path"] or frame["short_path"])
        target = tree.find(f"{path}:{frame['line'] or frame['short_line']}") if path else None
        module, function = tree.module(path) if path else None, frame["function"]
        if module and function and not (target and function in (target.source or "")):
            moved = (record.name for record in module.records if record.short_name == function)
            names += [tree.name_of(module.path, name) for name in moved]
        elif target:
            names.append(target.name)
    return list(dict.fromkeys(reversed(names)))


def without_library_frames(text: str, tree: Tree) -> str:
    """A web framework's frames are most of a traceback. The one that raised is kept."""

    def folded(run: re.Match[str]) -> str:
        *outer, last = _WHOLE_FRAME.finditer(run[0])
        own = [frame[0] for frame in outer if _project_path(tree, frame[1])]
        left_out = len(outer) - len(own)
        note = f"  [{left_out} frames of libraries left out]\n"
        return "".join([note, *own, last[0]]) if left_out > _FEW_FRAMES else run[0]

    return _FRAMES.sub(folded, text)


def without_hidden_source(verdict: Verdict, tree: Tree, hides: Callable[[str], bool]) -> Verdict:
    """The verdict, with no line of a hidden module in its findings."""
    findings = tuple(_redacted(finding, tree, hides) for finding in verdict.findings)
    return replace(verdict, findings=findings)


def _redacted(finding: Finding, tree: Tree, hides: Callable[[str], bool]) -> Finding:
    paths = {_project_path(tree, path) for path in _PYTHON_FILE.findall(finding.message)}
    if target := tree.find(finding.name):
        paths.add(target.path)
    hidden = tree.files(path for path in paths if path and hides(path))
    source = {line.strip() for file in hidden for line in split_lines(file.text or "")}
    kept = (
        line
        for line in finding.message.split("\n")
        if source.isdisjoint((line.strip(), _MARGIN.sub("", line.strip())))
    )
    return replace(finding, message="\n".join(kept))


def _project_path(tree: Tree, path: str) -> str | None:
    """The project's file that `path` ends with, whatever folder or machine it is from."""
    parts = path.replace("\\", "/").rpartition("site-packages/")[2].split("/")
    starts = range(1 if "site-packages" in path else len(parts))
    suffixes = ("/".join(parts[start:]) for start in starts)
    return next((file for end in suffixes for file in (end, f"src/{end}") if file in tree), None)
