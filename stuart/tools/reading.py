"""Tools that look at the project, draft included."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal

from stuart.errors import Refused
from stuart.index.hits import Hit
from stuart.records.lines import split_lines
from stuart.records.model import Kind, Mode, Module
from stuart.records.signature import shorten
from stuart.records.tree import Target, Tree
from stuart.results import NOT_IN_JSON, Result
from stuart.tools.context import ToolContext, Visibility
from stuart.tools.outline import folder_names, parts, record_names, stubs
from stuart.wording import counted
from stuart.workspace.why import WhyResult, asks_behind, described

Name = Annotated[str, "A record (shop.cart:Cart.total), a module (shop.cart) or a file's path."]
Part = Annotated[int, "Which part of a long result. Default 1."]

MAX_RESULTS = 1000


@dataclass(frozen=True, kw_only=True)
class TreeResult(Result):
    names: list[str]


@dataclass(frozen=True, kw_only=True)
class SearchResult(Result):
    results: list[Hit]


@dataclass(frozen=True, kw_only=True)
class ShowResult(Result):
    """`source` is None for a file that is not text. `exact_bytes` is None for signatures."""

    name: str
    kind: Kind
    path: str
    line: int
    source: str | None
    exact_bytes: bytes | None = field(metadata=NOT_IN_JSON, repr=False)


@dataclass(frozen=True, kw_only=True)
class RefsResult(Result):
    """`likely` are the names in `uses` and `used_by` whose link could not be proved."""

    name: str
    uses: list[str]
    used_by: list[str]
    likely: list[str]


def tree(
    context: ToolContext,
    name: Annotated[str, "A folder, package, module or class. Default: the whole project."] = "",
    part: Part = 1,
) -> TreeResult:
    """List the names in a folder, module or class; also an installed one."""
    from stuart.tools.installed import Installed

    files = context.workspace.tree
    folder = _folder_named(files, name)
    rows: list[tuple[str, str]] = []
    if folder is not None:
        rows += [
            (entry, counted(count, "file") if entry.endswith("/") else "")
            for entry, count in folder_names(files, folder)
        ]
    if folder is None or (folder and f"{folder}/__init__.py" in files):
        target, is_installed = context.locate_to_read(f"{folder}/__init__.py" if folder else name)
        rows += record_names(Tree.of([target.file]) if is_installed else files, target)
        if is_installed:
            rows += Installed(context.workspace).inside(target)
    text = "".join(f"{entry}  ({note})\n" if note else f"{entry}\n" for entry, note in rows)
    empty = f"{name} has no definitions." if name else "The project is empty."
    page = paged(text or empty, context.page_chars, part)
    return TreeResult(names=[entry for entry, _ in rows], text=page)


def search(
    context: ToolContext,
    query: Annotated[str, "Plain words, an identifier or a string literal."],
    limit: Annotated[int, "Default 10."] = 10,
    regex: Annotated[
        bool, "Take it as a regular expression: gives each record's first match."
    ] = False,
) -> SearchResult:
    """Find the records that best match, with their signatures."""
    if not 1 <= limit <= MAX_RESULTS:
        raise Refused(f"The limit must be from 1 to {MAX_RESULTS}.")
    workspace = context.workspace
    hits = [
        hit._replace(signature="") if context.visibility(hit.path) is Visibility.NAMES else hit
        for hit in workspace.index.search(workspace.tree, query, limit, regex)
        # Whether a pattern matches would tell a role what it may not read.
        if not regex or context.visibility(hit.path) is Visibility.ALL
    ]
    if regex:
        lines = [f"{hit.name}  {_line_at(workspace.tree, hit.path, hit.line)}" for hit in hits]
    else:
        lines = [f"{hit.name}  {hit.signature}".rstrip() for hit in hits]
    text = _first_lines(context, lines) or "Nothing matches. Try other words, or `tree`."
    return SearchResult(results=hits, text=text)


def show(
    context: ToolContext,
    name: Name,
    detail: Annotated[Literal["source", "signature"], "Default: source."] = "source",
    part: Part = 1,
    lines: Annotated[str, "Only these lines of its file, such as 10-40."] = "",
) -> ShowResult:
    """Read a record, class, module or file; also an installed one, such as json:loads."""
    target, is_installed = context.locate_to_read(name)
    visibility = Visibility.ALL if is_installed else context.visibility(target.path)
    if visibility is Visibility.NAMES:
        raise Refused(f"Your role may not read {target.path}. Go by the task and the failures.")
    is_hidden = detail == "source" and visibility is Visibility.SIGNATURES
    is_stub = is_hidden or detail == "signature"
    source, line, exact = target.source, target.line, target.data
    if is_stub:
        source = stubs(target)
    elif lines and target.file.text is not None:
        source, line = _lines_of(target.file.text, lines)
        exact = source.encode(getattr(target.file, "encoding", "utf-8"))
    text = paged(_describe_non_text(target) if source is None else source, context.page_chars, part)
    heading = "# Your role sees only the signatures here.\n" if is_hidden else ""
    if is_installed:
        heading += f"# Installed: {target.name}, from line {line}\n"
    return ShowResult(
        text=heading + text,
        name=target.name,
        kind=target.kind,
        path=target.path,
        line=line,
        source=source and text,
        exact_bytes=None if is_stub else exact,
    )


def _lines_of(text: str, wanted: str) -> tuple[str, int]:
    lines = split_lines(text)
    if not (found := re.fullmatch(r"\s*(\d{1,9})\s*(?:([-–:,])\s*(\d{0,9})\s*)?", wanted)):
        raise Refused("Give lines as a number or a range, such as 10-40.")
    first = int(found[1])
    last = int(found[3] or len(lines)) if found[2] else first
    if not 1 <= first <= min(last, len(lines)):
        raise Refused(
            f"The file has lines 1 to {len(lines)}. Give a range of those, first to last."
        )
    return "".join(lines[first - 1 : last]), first


def refs(context: ToolContext, name: Name) -> RefsResult:
    """List what a record uses, and what uses it."""
    workspace, target = context.workspace, context.locate(name)
    uses = workspace.index.uses(workspace.tree, target.name)
    used_by = workspace.index.used_by(workspace.tree, target.name)
    sections = []
    for title, found in (("uses", uses), ("is used by", used_by)):
        lines = [f"  {use.name} (likely)" if use.likely else f"  {use.name}" for use in found]
        listing = _first_lines(context, lines, share=2) or "  nothing in this project\n"
        sections.append(f"{target.name} {title}:\n{listing}")
    return RefsResult(
        text="".join(sections),
        name=target.name,
        uses=[use.name for use in uses],
        used_by=[use.name for use in used_by],
        likely=sorted({use.name for use in (*uses, *used_by) if use.likely}),
    )


def why(context: ToolContext, name: Name) -> WhyResult:
    """List the asks and assumptions that shaped a record, newest first."""
    name = context.locate(name).name
    asks = asks_behind(context.workspace.store.commits_about([name]), name)
    lines = "\n\n".join(map(described, asks)).splitlines()
    text = _first_lines(context, lines) or f"No ask in this database's history has changed {name}."
    return WhyResult(name=name, asks=asks, text=text)


def paged(text: str, size: int, part: int) -> str:
    pages = [text] if len(text) <= size else parts(text, size)
    if not 1 <= part <= len(pages):
        raise Refused(f"There is no part {part}. Ask for a part from 1 to {len(pages)}.")
    if len(pages) == 1:
        return text
    rest = f" Repeat the call with part={part + 1} for more." if part < len(pages) else ""
    return f"{pages[part - 1].rstrip()}\n[Part {part} of {len(pages)}.{rest}]\n"


def _line_at(files: Tree, path: str, line: int) -> str:
    file = files.get(path)
    lines = split_lines(file.text or "") if file else []
    return shorten("".join(lines[line - 1 : line]).strip(), 160)


def _first_lines(context: ToolContext, lines: Sequence[str], share: int = 1) -> str:
    text = parts("".join(f"{line}\n" for line in lines), context.page_chars // share)[0]
    left_out = len(lines) - text.count("\n")
    return f"{text}[{left_out} more]\n" if left_out > 0 else text


def _folder_named(files: Tree, name: str) -> str | None:
    path = name.removeprefix("./").strip("/")
    if path in ("", "."):
        return ""
    if path in files or ":" in path:
        return None
    module = files.module_path(path)
    if module and not module.endswith("/__init__.py") and not name.endswith("/"):
        return None
    stem = path.replace(".", "/")
    for folder in (path, f"src/{stem}", stem):
        if any(other.startswith(f"{folder}/") for other in files.stamps):
            return folder
    return None


def _describe_non_text(target: Target) -> str:
    file = target.file
    if not isinstance(file, Module) and file.mode is Mode.LINK:
        return f"{file.path} is a link to {file.data.decode(errors='replace')}\n"
    return f"{file.path} is not UTF-8 text ({len(file.data):,} bytes).\n"
