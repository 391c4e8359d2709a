"""The project's guides for contributors and agents, and the roles that each binds."""

import re
from collections.abc import Callable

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
_SHORT_TOKENS = 300
_BEFORE_HEADING = re.compile(r"^(?=#{2,} |[^\n]*\w[^\n]*\n[-=~^]{3,}\s*$)", re.MULTILINE)
_FOR_PEOPLE = re.compile(
    r"\b(conduct|support|questions?|report\w*|issues?|feedback|install\w*|set(ting)? ?up|releas\w+"
    r"|licens\w+|fork\w*|clon\w+|thank\w*|sponsor\w*|contact|community|running|building"
    r"|ways to|git|branch\w*|triag\w+|credits?|maintainers?)\b",
    re.IGNORECASE,
)
_BEFORE_POINT = re.compile(r"(?<=\n\n)|^(?= *(?:[-*+]|\d+\.) )", re.MULTILINE)
_ABOUT_GIT = re.compile(
    r"\b(git (add|branch|checkout|clone|commit|fetch|pull|push|rebase|remote|switch)"
    r"|fork (the|this|it|us)|your fork|thanks?|branch off|(new|local) branch)\b"
)
_MARKUP = re.compile(r"^ *\.\. (_|code-block::).*\n*| ?[<(]https?://\S+?[>)]", re.MULTILINE)


def root_guides(workspace: Workspace, tokens: int) -> str:
    """Those that bind the whole project."""
    texts = _texts(workspace, lambda folder, path: not folder)
    beside = workspace.layout.root / GUIDE
    if GUIDE not in workspace.committed and beside.is_file() and not beside.is_symlink():
        texts[GUIDE] = read_text(beside)
    return _within(texts, tokens)


def folder_guides(
    workspace: Workspace, tokens: int, paths: list[str], text: str, also: Callable[[str], bool]
) -> str:
    """Those of each folder that holds one of `paths` or that `text` names."""

    def is_wanted(folder: str, path: str) -> bool:
        return bool(folder) and (_binds(folder, paths, text) or also(path))

    return _within(_texts(workspace, is_wanted), tokens)


def _texts(workspace: Workspace, is_wanted: Callable[[str, str], bool]) -> dict[str, str]:
    """The committed ones, so that no draft can rewrite its own rules. The nearest come first."""
    tree = workspace.committed
    ranks: dict[str, tuple[int, bool]] = {}
    for path in tree.stamps:
        if found := _GUIDE.fullmatch(path):
            # A contributors' page among the docs is about the whole project.
            folder = (found["folder"] or "") + ((found["for_agents"] and found["docs"]) or "")
            if is_wanted(folder, path):
                ranks[path] = -folder.count("/"), not found["for_agents"]
    ranked = sorted(ranks, key=ranks.__getitem__)
    return {path: getattr(tree.get(path), "text", "") or "" for path in ranked}


def _binds(folder: str, paths: list[str], text: str) -> bool:
    if any(path.startswith(folder) for path in paths):
        return True
    spellings = "|".join(map(re.escape, (folder, dotted_name(folder))))
    return bool(re.search(rf"(?<![\w./])({spellings})\w", text))


def _within(texts: dict[str, str], tokens: int) -> str:
    """Short guides go in whole, and the long ones share what is left."""
    distinct = {text.strip(): path for path, text in reversed(texts.items()) if text.strip()}
    chosen = [path for path in texts if path in distinct.values()]
    del chosen[max(tokens // _LEAST_TOKENS, 1) :]
    rules = {path: _rules_in(path, texts[path].strip()) for path in chosen}
    sections = {}
    for done, path in enumerate(sorted(chosen, key=lambda path: len(rules[path]))):
        text = clipped(rules[path], tokens // (len(chosen) - done) - tokens_in(path) - 12)
        note = " (cut short; `show` gives it all)" if text != texts[path].strip() else ""
        sections[path] = f"# {path}{note}\n{text}"
        tokens -= tokens_in(sections[path]) + 1
    return "\n\n".join(sections[path] for path in chosen)


def _rules_in(path: str, text: str) -> str:
    """A long page for contributors, without links, or talk of work that no role does."""
    if path.endswith(("AGENTS.md", "CLAUDE.md")) or tokens_in(text) <= _SHORT_TOKENS:
        return text
    sections = _BEFORE_HEADING.split(text)
    kept = (part for part in sections[1:] if not _FOR_PEOPLE.search(part.partition("\n")[0]))
    points = _BEFORE_POINT.split(_MARKUP.sub("", "".join([sections[0], *kept])))
    return "".join(point for point in points if not _ABOUT_GIT.search(point.lower())).strip()
