"""Refactor a notebook's code cells, by standing a module in for the notebook."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from stuart.edit.edit import Edit
from stuart.edit.refactor.mentions import word_pattern
from stuart.edit.rewrite.text import Splice, spliced
from stuart.edit.subject import Subject, whole_module
from stuart.errors import Refused
from stuart.records.lines import split_lines
from stuart.records.model import BOM, Blob, File, Module
from stuart.records.split import read_file
from stuart.records.tree import Tree
from stuart.wording import listed

_BETWEEN = "pass  # The next cell.\n"
_MASK = "pass  # Not Python: "
_MAGIC = re.compile(r"^([ \t]*)(?=[%!])", re.MULTILINE)
_SOURCE = re.compile(r'"source"\s*:\s*')


class Cell(NamedTuple):
    """A code cell: its number in the notebook, and where the file holds its source."""

    number: int
    source: str
    start: int
    end: int

    @property
    def code(self) -> str:
        """The source with its magics masked; empty if the rest is no Python."""
        masked = _MAGIC.sub(rf"\1{_MASK}", self.source).removesuffix("\n") + "\n"
        is_python = isinstance(read_file("cell.py", masked.encode()), Module)
        return masked if is_python and not self.source.lstrip().startswith("%%") else ""


class Notebook:
    def __init__(self, file: File) -> None:
        self.file, self.stand_in = file, f"{file.path}.py"
        self.cells = list(_cells(file.text or ""))
        self.text = _BETWEEN.join(cell.code for cell in self.cells)

    def unread(self, word: str) -> Iterator[str]:
        """The cells that have a word where it is not read as Python."""
        for cell in self.cells:
            masked = "".join(line for line in split_lines(cell.code) if _MASK in line)
            if word_pattern(word).search(masked if cell.code else cell.source):
                yield f"{self.file.path} (cell {cell.number})"

    def with_places(self, message: str) -> str:
        """A message that names this notebook's cells in place of the stand-in's lines."""

        def cell_at(found: re.Match[str]) -> str:
            above = split_lines(self.text)[: int(found[1] or 0)].count(_BETWEEN)
            return self.file.path + (f" (cell {self.cells[above].number})" if found[1] else "")

        return re.sub(rf"{re.escape(self.stand_in)}(?::(\d+))?", cell_at, message)

    def rewritten(self, code: str) -> Blob:
        """The notebook with the cells of a changed stand-in. No other byte changes."""
        text, splices = self.file.text or "", []
        for cell, new in zip(self.cells, code.split(_BETWEEN), strict=True):
            if new.strip("\n") != cell.code.strip("\n"):
                before, _, after = cell.source.partition(cell.source.strip("\n") or "\0")
                source = before + new.strip("\n").replace(_MASK, "") + after
                splices.append(
                    Splice(cell.start, cell.end, _like(text[cell.start : cell.end], source))
                )
        return Blob(self.file.path, spliced(text, splices).encode(), self.file.mode)


def notebooks_with(tree: Tree, word: str) -> list[Notebook]:
    files = tree.files(path for path in tree.stamps if path.endswith(".ipynb"))
    return [Notebook(file) for file in files if word in (file.text or "")]


def with_notebooks(tree: Tree, subject: Subject, refactor: Callable[[Tree], Edit]) -> Edit:
    """The edit of a refactoring that also sees the notebooks which name its subject."""
    word = subject.word or whole_module(tree, subject.target).word
    notebooks = notebooks_with(tree, word)
    stand_ins = {book.stand_in: read_file(book.stand_in, book.text.encode()) for book in notebooks}

    def reworded(message: str) -> str:
        for notebook in notebooks:
            message = notebook.with_places(message)
        return message

    try:
        edit = refactor(tree.changed(stand_ins))
    except Refused as refusal:
        raise Refused(reworded(str(refusal))) from None
    changes, warnings = dict(edit.changes), list(map(reworded, edit.warnings))
    for notebook in notebooks:
        if isinstance(changed := changes.pop(notebook.stand_in, None), Module):
            changes[notebook.file.path] = notebook.rewritten(changed.text)
    unread = [place for book in notebooks for place in book.unread(word)]
    if unread := unread + [book.file.path for book in notebooks if not book.cells]:
        warnings.append(f"Left {word} where a notebook is not Python: {listed(unread, 12)}")
    return replace(edit, changes=changes, warnings=tuple(warnings))


def _cells(text: str) -> Iterator[Cell]:
    """None, if the file is no notebook."""
    decoder, keys = json.JSONDecoder(), _SOURCE.finditer(text)
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        for number, cell in enumerate(json.loads(text.removeprefix(BOM))["cells"], 1):
            # Metadata and outputs may have a key of that name too.
            for key in keys:
                value, end = decoder.raw_decode(text, key.end())
                if value == cell["source"]:
                    if cell["cell_type"] == "code":
                        yield Cell(number, "".join(value), key.end(), end)
                    break


def _like(written: str, source: str) -> str:
    """A cell's source as JSON, laid out as `written` is."""
    is_ascii = "\\u" in written and written.isascii()
    listing = re.fullmatch(r"\[(\s*).*?(\s*)\]", written, re.DOTALL)
    if not listing:
        return json.dumps(source, ensure_ascii=is_ascii)
    lines = (json.dumps(line, ensure_ascii=is_ascii) for line in split_lines(source))
    return f"[{listing[1]}{f',{listing[1] or chr(32)}'.join(lines)}{listing[2]}]"
