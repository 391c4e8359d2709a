"""Write a file that is not Python."""

from stuart.edit.edit import Edit, edit_of
from stuart.edit.places import check_new_path
from stuart.edit.rewrite.snippet import ESCAPED_LINE_ENDS, unfenced
from stuart.edit.rewrite.text import restyled
from stuart.errors import Refused
from stuart.records.lines import usual_line_end
from stuart.records.model import BOM, Blob, Mode
from stuart.records.paths import MAX_FILE_BYTES, is_secret
from stuart.records.tree import Tree


def put_file(tree: Tree, path: str, text: str) -> Edit:
    """Create or replace a text file. An existing file keeps its line ends, BOM and run bit."""
    path = path.removeprefix("./")
    old = tree.get(path)
    if old is None:
        check_new_path(tree, path)
    elif old.mode is Mode.LINK:
        raise Refused(f"{path} is a link, which is never followed. Write the file it points to.")
    if path.endswith(".py"):
        raise Refused(f"{path} is Python. Write it with put, or change a piece of it with patch.")
    if not path.endswith((".md", ".markdown", ".rst", ".txt")):
        text = unfenced(text)
    if text.endswith("\\n") and "\n" not in text:
        raise Refused(f"The text {ESCAPED_LINE_ENDS}")
    was = (old.text if old else None) or ""
    if text and not text.endswith(("\n", "\r")) and (not was or was.endswith(("\n", "\r"))):
        text += usual_line_end(text)
    if was:
        text = (BOM if was.startswith(BOM) else "") + text.removeprefix(BOM)
        text = restyled(was, text, usual_line_end(was))
    return edit_of(tree, {path: text_file(path, text, old.mode if old else Mode.PLAIN)}, path)


def text_file(path: str, text: str, mode: Mode) -> Blob:
    try:
        data = text.encode()
    except UnicodeEncodeError as error:
        raise Refused(f"{text[error.start]!a} is not a whole character. Leave it out.") from None
    if len(data) > MAX_FILE_BYTES:
        raise Refused(f"{path} would be over the {MAX_FILE_BYTES >> 20} MB limit. Make it smaller.")
    if is_secret(path, data):
        raise Refused(f"{path} would hold a secret, which Stuart never stores. Leave it out.")
    return Blob(path, data, mode)
