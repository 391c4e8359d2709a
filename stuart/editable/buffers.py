"""The files that the editor is given, and how their saved bytes are read back."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from posixpath import basename

from stuart.edit.places import own_packages
from stuart.edit.rewrite.text import restyled, rewritten
from stuart.editable.excerpt import excerpt, with_excerpt
from stuart.errors import Refused
from stuart.records.lines import usual_line_end, with_line_ends
from stuart.records.model import BOM, Blob, File, Module
from stuart.records.paths import MAX_FILE_BYTES, is_secret
from stuart.records.split import MAX_MODULE_BYTES, read_with_cause, split_text
from stuart.records.syntax import explain
from stuart.records.tree import Tree

_HEADING = "# stuart: from "


@dataclass(frozen=True)
class WholeFile:
    """A buffer that holds one file exactly as it is."""

    file: File

    @property
    def name(self) -> str:
        return f"files/{self.file.path}"

    @property
    def data(self) -> bytes:
        return self.file.data

    def read(self, data: bytes, tree: Tree) -> list[File]:
        """The edited file, in its own line ends whatever the editor made of them."""
        old = self.file
        if len(data) > MAX_FILE_BYTES:
            raise Refused(f"{old.path} would be over the {MAX_FILE_BYTES >> 20} MB limit.")
        if is_secret(old.path, data):
            raise Refused(f"{old.path} would hold a secret, which Stuart never stores.")
        new, cause = read_with_cause(old.path, data, old.mode)
        if isinstance(old, Module):
            if not isinstance(new, Module):
                _require_python(data.decode(old.encoding, "replace").removeprefix(BOM), old.path)
                raise Refused(f"{old.path} cannot be read: {cause}. Save it as {old.encoding}.")
            same_encoding = new.encoding == old.encoding
            shell = old if same_encoding else replace(old, encoding=new.encoding, bom=False)
            text = restyled(old.text, new.text, old.line_end) if old.text else new.text
            return [rewritten(shell, text)]
        if isinstance(new, Blob) and old.text and new.text:
            text = restyled(old.text, new.text.removeprefix(BOM), usual_line_end(old.text))
            if not old.text.endswith(("\n", "\r")):
                text = text.removesuffix("\n").removesuffix("\r")
            bom = BOM if old.text.startswith(BOM) else ""
            new = replace(new, data=(bom + text).encode())
        return [new]


@dataclass(frozen=True)
class Excerpts:
    """A buffer that holds records from one module or several, with a heading for each module."""

    modules: Sequence[Module]
    positions: Mapping[str, Sequence[int]]

    @property
    def name(self) -> str:
        return basename(self.modules[0].path) if len(self.modules) == 1 else "records.py"

    @property
    def data(self) -> bytes:
        sections = (
            f"{_heading(module)}\n{excerpt(module, self.positions[module.path])}"
            for module in self.modules
        )
        return "\n\n".join(sections).encode()

    def read(self, data: bytes, tree: Tree) -> list[File]:
        if len(data) > MAX_MODULE_BYTES:
            raise Refused(f"The buffer is over the {MAX_MODULE_BYTES >> 20} MB limit for a module.")
        try:
            text = with_line_ends(data.decode("utf-8-sig"))
        except UnicodeDecodeError:
            raise Refused("The buffer is not UTF-8 text. Save it as UTF-8.") from None
        _require_python(text, "the buffer")
        return [
            with_excerpt(
                module, self.positions[module.path], section, own_packages(tree, module.path)
            )
            for module, section in zip(self.modules, self._sections(text), strict=True)
        ]

    def _sections(self, text: str) -> list[str]:
        """Each module's text. Lines above the first heading go with it; one module needs none."""
        headings = [_heading(module) for module in self.modules]
        pattern = rf"^({'|'.join(map(re.escape, headings))})[ \t]*(?:\n|\Z)"
        opening, *parts = re.split(pattern, text, flags=re.MULTILINE)
        found = parts[::2]
        if len(headings) == 1:
            return [opening + "".join(parts[1::2])]
        for heading in headings:
            if found.count(heading) != 1:
                raise Refused(f"The buffer must have the line `{heading}` once. Put that right.")
        sections = dict(zip(found, parts[1::2], strict=True))
        sections[found[0]] = opening + sections[found[0]]
        for heading, section in sections.items():
            _require_python(section, f"the part below `{heading}`")
        return [sections[heading] for heading in headings]


Buffer = WholeFile | Excerpts


def _heading(module: Module) -> str:
    # Escaped, so that no path can end the comment, or pass for a coding line.
    return _HEADING + re.sub(r"[^\w./ -]", lambda found: f"%{ord(found[0]):x}", module.path)


def _require_python(text: str, place: str) -> None:
    try:
        split_text(text)
    except SyntaxError as error:
        raise Refused(f"Syntax error in {place}, {explain(error, text)}") from None
