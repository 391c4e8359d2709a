"""Keep source that a role may not read out of what checks print: tools quote it freely."""

import re
from collections.abc import Callable
from dataclasses import replace

from stuart.agent.tracebacks import path_in
from stuart.gate.verdict import Finding, Verdict
from stuart.records.lines import split_lines
from stuart.records.tree import Tree

_PYTHON_FILE = re.compile(r"(?<![\w./-])[\w./-]{1,500}\.py\b")
# pytest marks a quoted line with `>`; linters put its number and a bar or a sign before it.
_MARGIN = re.compile(r"^(?:>|\d*\s*[|+-])\s*")


def blinded(verdict: Verdict, tree: Tree, hides: Callable[[str], bool]) -> Verdict:
    """The verdict, with no line of a hidden module in its findings."""
    return replace(verdict, findings=tuple(_blinded(one, tree, hides) for one in verdict.findings))


def _blinded(finding: Finding, tree: Tree, hides: Callable[[str], bool]) -> Finding:
    paths = {path_in(tree, path) for path in _PYTHON_FILE.findall(finding.message)}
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
