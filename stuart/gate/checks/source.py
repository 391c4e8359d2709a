"""Find new syntax errors and undefined names in the changed Python files, without running them."""

import re
from collections.abc import Iterator

from stuart.gate.checks.novelty import new_findings, record_at
from stuart.gate.verdict import Finding
from stuart.records.lines import split_lines
from stuart.records.lint import is_surely_no_worse, undefined_names
from stuart.records.model import File, Mode, Module
from stuart.records.split import read_with_cause
from stuart.records.syntax import compile_error
from stuart.records.tree import Tree

SYNTAX, NAMES = "syntax", "names"
_WAIVED = re.compile(r"#\s*noqa(?!:)|#\s*noqa:.*\bF82[12]\b", re.IGNORECASE)


def source_findings(base: Tree, tree: Tree) -> list[Finding]:
    paths = [path for path in base.differences(tree) if path.endswith(".py")]
    before = {file.path: file for file in base.files(paths)}
    after = sorted(tree.files(paths), key=lambda file: file.path)
    if all(is_surely_no_worse(before.get(file.path), file) for file in after):
        return []
    now = [finding for file in after for finding in _findings_in(tree, file)]
    if not now:
        return []
    old = [finding for file in before.values() for finding in _findings_in(base, file)]
    # A file that could not be parsed before, such as Python 2 test data, may stay so.
    blobs = (file for file in before.values() if not isinstance(file, Module))
    unparsed = {blob.path for blob in blobs if blob.mode is not Mode.LINK}
    return [finding for finding in new_findings(now, old) if finding.name not in unparsed]


def _findings_in(tree: Tree, file: File) -> Iterator[Finding]:
    if not isinstance(file, Module):
        if cause := read_with_cause(file.path, file.data, file.mode)[1]:
            yield Finding(SYNTAX, cause, file.path)
    elif error := compile_error(file.text):
        yield Finding(SYNTAX, error.msg, record_at(tree, file, error.lineno or 1))
    elif undefined := undefined_names(file):
        lines = split_lines(file.text)
        for name, line in undefined:
            if not _WAIVED.search("".join(lines[line - 1 : line])):
                yield Finding(NAMES, f"undefined name {name!r}", record_at(tree, file, line))
