"""The project's guides for contributors and agents, and the roles that each binds."""

import re
from collections.abc import Callable, Iterable

from stuart.agent.packing import clipped
from stuart.layout import read_text
from stuart.llm.messages import tokens_in
from stuart.records.tree import dotted_name
from stuart.sync.setup import GUIDE
from stuart.workspace.workspace import Workspace

_GUIDE = re.compile(
    r"(?P<folder>.*?/)??(?:\.claude/|\.github/|(?P<docs>docs?/))?"
    r"(?:(?P<for_agents>AGENTS|CLAUDE)\.md|(?i:contributing)(?:\.(?:md|markdown|rst|txt|adoc))?)"
)
# Less than this of a guide says nothing.
_LEAST_TOKENS = 60


def guides_for(
    workspace: Workspace,
    tokens: int,
    paths: Iterable[str] = (),
    text: str = "",
    also: Callable[[str], bool] = lambda path: False,
) -> str:
    """The root's guides, and those of each folder that holds one of `paths` or that `text` names.

    They are the committed ones, so that no draft can rewrite its own rules.
    """
    tree, paths = workspace.committed, list(paths)
    ranks: dict[str, tuple[int, bool]] = {}
    for path in tree.stamps:
        if found := _GUIDE.fullmatch(path):
            # A contributors' page among the docs is about the whole project.
            folder = (found["folder"] or "") + ((found["for_agents"] and found["docs"]) or "")
            if _binds(folder, paths, text) or also(path):
                ranks[path] = -folder.count("/"), not found["for_agents"]
    texts = {
        path: getattr(tree.get(path), "text", "") for path in sorted(ranks, key=ranks.__getitem__)
    }
    beside = workspace.layout.root / GUIDE
    if GUIDE not in tree and beside.is_file() and not beside.is_symlink():
        texts[GUIDE] = read_text(beside)
    distinct = {text.strip(): path for path, text in reversed(texts.items()) if text}
    return _within({path: text for text, path in reversed(distinct.items()) if text}, tokens)


def _binds(folder: str, paths: list[str], text: str) -> bool:
    if not folder or any(path.startswith(folder) for path in paths):
        return True
    spellings = "|".join(map(re.escape, (folder, dotted_name(folder))))
    return bool(re.search(rf"(?<![\w./])({spellings})\w", text))


def _within(texts: dict[str, str], tokens: int) -> str:
    """Short guides go in whole, and the long ones share what is left."""
    chosen = list(texts)[: max(tokens // _LEAST_TOKENS, 1)]
    sections = {}
    for done, path in enumerate(sorted(chosen, key=lambda path: len(texts[path]))):
        share = tokens // (len(chosen) - done) - tokens_in(path) - 12
        note = " (cut short; `show` gives it all)" * (tokens_in(texts[path]) > share)
        sections[path] = f"# {path}{note}\n{clipped(texts[path], share)}"
        tokens -= tokens_in(sections[path]) + 1
    return "\n\n".join(sections[path] for path in chosen)
