"""Replace one piece of a record, a module or a text file."""

from stuart.edit.edit import Edit, edit_of
from stuart.edit.put_file import text_file
from stuart.edit.rewrite.guards import refuse_elision
from stuart.edit.rewrite.replacing import OldTextMissing, Patcher
from stuart.edit.rewrite.snippet import ESCAPED_LINE_ENDS
from stuart.edit.rewrite.text import SourceText, rewritten
from stuart.errors import Refused
from stuart.index.index import Index
from stuart.index.lookup import locate
from stuart.records.lines import usual_line_end, with_line_ends
from stuart.records.model import Blob, File, Mode, Module
from stuart.records.split import read_with_cause
from stuart.records.tree import Target, Tree


def patch(
    tree: Tree, index: Index, name: str, old: str, new: str, everywhere: bool = False
) -> Edit:
    """Replace `old` in what `name` names. It must occur once, unless `everywhere` is set."""
    target = locate(tree, index, name)
    file: File
    warnings = []
    if isinstance(target.file, Module):
        file = _patched_module(target, target.file, old, new, everywhere)
    else:
        file, cause = _patched_blob(target.file, old, new, everywhere)
        if cause:
            warnings.append(f"{file.path} still does not parse: {cause}")
    return edit_of(tree, {file.path: file}, target.name, warnings)


def _patched_module(target: Target, module: Module, old: str, new: str, everywhere: bool) -> Module:
    source = target.source or ""
    start = SourceText(module.text).offset(target.line)
    rest = module.text[start + len(source) :]
    if _is_already_appended(source, rest, old, new):
        return module
    patcher = Patcher(target.name, source, target.line, module.line_end, True)
    try:
        patched = patcher.patched(old, new, everywhere=everywhere)
    except OldTextMissing:
        _refuse_elsewhere(target, module, with_line_ends(old))
        raise
    refuse_elision(target.name, source, patched)
    if patched and not patched.endswith(("\n", "\r")):
        patched += module.line_end
    try:
        return rewritten(module, module.text[:start] + patched + rest)
    except Refused as refusal:
        error = refusal.__context__
        if "\\n" in new and isinstance(error, SyntaxError) and "line continuation" in error.msg:
            raise Refused(f"`new` {ESCAPED_LINE_ENDS}") from None
        raise


def _refuse_elsewhere(target: Target, module: Module, old: str) -> None:
    above, found, below = with_line_ends(module.text).partition(old)
    if found and old not in below and old not in with_line_ends(target.source or ""):
        line = above.count("\n") + 1
        raise Refused(
            f"`old` is not in {target.name}, but at line {line} of its module. "
            f"If you mean that, patch {module.path}."
        )


def _is_already_appended(source: str, rest: str, old: str, new: str) -> bool:
    """Whether the patch was made before, and the code that it added now follows the record."""
    source, rest, old, new = map(with_line_ends, (source, rest[: 2 * len(new)], old, new))
    start = (source + rest).find(new)
    return old in new and 0 <= start < len(source) < start + len(new.rstrip())


def _patched_blob(blob: Blob, old: str, new: str, everywhere: bool) -> tuple[File, str | None]:
    """The patched file and, if it is Python that still does not parse, the cause."""
    is_python = blob.path.endswith(".py") and blob.mode is not Mode.LINK
    # Whatever a module's encoding is, the bytes that are not ASCII pass through as they are.
    is_raw = blob.text is None and is_python and new.isascii()
    text = blob.data.decode("latin-1") if is_raw else blob.text
    if text is None:
        raise Refused(f"{blob.path} is a link or is not UTF-8 text, so it cannot be patched.")
    patcher = Patcher(blob.path, text, 1, usual_line_end(text), is_code=False)
    text = patcher.patched(old, new, everywhere=everywhere)
    data = text.encode("latin-1") if is_raw else text_file(blob.path, text, blob.mode).data
    return read_with_cause(blob.path, data, blob.mode)
