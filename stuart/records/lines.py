"""Lines as Python counts them. `str.splitlines` also cuts at form feeds and U+2028."""

import io


def split_lines(text: str) -> list[str]:
    """The lines, each with its own line end."""
    return io.StringIO(text, newline="").readlines()


def count_lines(text: str) -> int:
    """The number of line ends."""
    return text.count("\n") + text.count("\r") - text.count("\r\n")


def usual_line_end(text: str) -> str:
    pairs = text.count("\r\n")
    counts = {"\n": text.count("\n") - pairs, "\r\n": pairs, "\r": text.count("\r") - pairs}
    return max(counts, key=counts.__getitem__)


def with_line_ends(text: str, line_end: str = "\n") -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\n", line_end)


def indentation(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t\f"))].rpartition("\f")[2]
