"""Tell a Python path in a string or a document from a file, a host or a key spelled like one."""

import re
from typing import NamedTuple

from stuart.edit.refactor.prose import Occurrence
from stuart.records.model import File, Kind
from stuart.records.tree import Target

# Labels under which a string is imported, whatever it names: calls end in `()`.
_IMPORTS = re.compile(
    r"((^|mock\.|mocker\.)patch(\.dict|\.multiple)?|\.(set|del)attr"
    r"|\b(import_module|__import__|importorskip|find_spec|run_module|import_string|resolve_name)"
    r"|django\.[\w.]*\binclude)\(\)$|^-m$"
)
_MODULE_KEY = re.compile(
    r"(\b|_)(modules?|imports|plugins?|urlconf|installed_apps|entry[_-]?points?|pytest11)(\b|$)",
    re.IGNORECASE,
)
_OBJECT_KEY = re.compile(
    r"(\b|_)(class(es)?|callable|func(tion)?|factory|callback|middleware|application|scripts"
    r"|(handler|backend|processor|router|loader|validator)s?\d*|target_|task)\b|^\(\)$",
    re.IGNORECASE,
)
# Words that end the name of a file or a host, or that label one.
_NOT_PYTHON = re.compile(
    r"(^|[\W_])(bak|backup|cache|cfg|com|conf|csv|dat|data|db|dev|dump|gz|html|ini|internal|io"
    r"|journal|json|local|lock|log|net|org|pid|prod|py|sock|sql|sqlite3?|staging|test|tmp|toml|txt"
    r"|xml|ya?ml|zip|file(name)?|host(name)?|domain|ur[il]|image|key|metric|event|topic)$",
    re.IGNORECASE,
)
_COMMAND_BEFORE = re.compile(
    r"(\bpython[\d.]*( +-\w)* +-m +|[\"']-m[\"'], *[\"']|:(py:)?(mod|meth|attr):`([^`<]*<)?[~!]?"
    r"|\.\. (py:)?(auto|current)?(module|method|attribute):: *|^\s*::: +)$"
)
_STATEMENT_BEFORE = re.compile(r"(^|[;\"'`]|>>>|\\n)\s*(from|import) +$")
_STATEMENT_AFTER = re.compile(r" +import\b| +as +\w| *([;,\"'`\r\n#]|\\n|$)")
_SERVER = re.compile(r"\b(gunicorn|uvicorn|hypercorn|daphne|granian|waitress-serve|flask|celery)\b")
_INSIDE_BEFORE = re.compile(r"(?:[/\\@$%#]|\w-)$")
_INSIDE_AFTER = re.compile(r"[/@]|-\w|:\d|\.[\d*{%]")
_KEY = re.compile(r"""([\w.()-]+)["']?\s*[:=]\s*(?:\[(?:\s*["'][^"']*["']\s*,)*)?\s*["']?$""")
_ITEM = re.compile(r"""\s*(-\s+)?(["'][^"']*["']\s*,\s*)*["']?""")
_DOCUMENTS = (".md", ".markdown", ".rst", ".txt", ".adoc")
_PACKAGING = ("pyproject.toml", "setup.cfg", "setup.py")
_REACH = 4000


class TextSpan(NamedTuple):
    """A string in a module, or the whole of another file.

    A string's `label` is the key that holds it, or the call that takes it first, as in `patch()`.
    """

    file: File
    start: int
    end: int
    label: str | None = None
    is_type: bool = False
    is_docstring: bool = False

    @property
    def text(self) -> str:
        """That of the whole file, which `start` and `end` are offsets into."""
        return self.file.text or ""

    @property
    def is_document(self) -> bool:
        return self.is_docstring or self.file.path.endswith(_DOCUMENTS)


def is_imported_under(label: str) -> bool:
    """Whether a string with this label names a module, even if it is a single word."""
    return bool(_IMPORTS.search(label)) or label == "pytest_plugins"


def is_python_path(span: TextSpan, place: Occurrence, named: Target | None) -> bool:
    """Whether a dotted name is surely one. `named` is what all of it names in the project."""
    text = span.text
    after = text[place.path_end : place.path_end + 40]
    if place.in_template or _INSIDE_BEFORE.search(place.lead) or _INSIDE_AFTER.match(after):
        return False
    if span.is_type or place.in_example or place.is_link or _COMMAND_BEFORE.search(place.lead):
        return True
    if _STATEMENT_BEFORE.search(place.lead) and _STATEMENT_AFTER.match(after):
        return True
    label = _label_at(text, place) if span.label is None else span.label
    if _IMPORTS.search(label):
        return True
    if named is None:
        return False
    if _MODULE_KEY.search(label) or (named.record and _OBJECT_KEY.search(label)):
        return True
    return bool(named.record) and _has_telling_shape(span, place, named, label)


def _has_telling_shape(span: TextSpan, place: Occurrence, named: Target, label: str) -> bool:
    """Whether the path of a definition is too particular to be anything else by chance."""
    written = span.text[place.owner_start : place.path_end]
    module, colon, _ = written.partition(":")
    if colon:
        is_packaging = span.file.path.endswith(_PACKAGING)
        return "." in module or is_packaging or span.is_document or bool(_SERVER.search(place.lead))
    if span.text.startswith("(", place.path_end):
        return True
    if named.kind is not Kind.CONSTANT and re.search(r"\.[A-Z]|^[A-Z][a-z]", written):
        return True
    if _NOT_PYTHON.search(written.rpartition(".")[2]) or _NOT_PYTHON.search(label):
        return False
    is_variable = named.kind is not Kind.FUNCTION and not written.rpartition(".")[2].isupper()
    is_argument = label.endswith("()")
    return span.is_document or (written.count(".") > 1 and not is_variable and not is_argument)


def _label_at(text: str, place: Occurrence) -> str:
    """The key of a value in a settings file, after the title of its table if it has one."""
    start = place.owner_start - len(place.lead)
    above = text[max(start - _REACH, 0) : start].splitlines()[::-1]
    line = place.lead
    if item := _ITEM.fullmatch(line):
        margin = len(line) - len(line.lstrip()) + bool(item[1])
        outer = (row for row in above if 0 <= len(row) - len(row.lstrip()) < margin and row.strip())
        line = next((row for row in outer if not row.lstrip().startswith(("-", "#"))), "")
    key = _KEY.search(line.rstrip())
    titles = (row.strip().strip("[]") for row in above if re.fullmatch(r"\[.*\]\s*", row))
    return f"{next(titles, '')} {key[1] if key else ''}".strip()
