"""Refuse a replacement that loses code by accident."""

import ast
import re
import tokenize
from collections import Counter

from stuart.analysis.names import decorators, is_docstring, is_filler
from stuart.analysis.scopes import Definition
from stuart.errors import Refused
from stuart.records.kinds import last_name
from stuart.records.lines import split_lines
from stuart.records.syntax import tokens

_CODE = r"(?:code|body|function|class|implementation|logic|file|module|methods?|imports|lines)"
_KEPT = r"(?:unchanged|the same|as before|as is|as above|omitted|goes here)"
_ELISION = re.compile(
    rf"#[\s.…(\[<]*(?:(?:keep |the |all )*(?:rest|remainder|remaining|existing|previous|original"
    rf"|other|same|everything else)\b(?:.{{0,60}}{_KEPT}|(?: of)?(?: the)?(?: \w+)? {_CODE}"
    rf"(?: here)?)|(?:{_CODE} )?(?:stays |remains |is )?(?:unchanged|same as before)"
    rf"|unchanged {_CODE}|.{{0,40}}for brevity)[\s.…)\]>]*$|#\s*(?:\.\.\.|…)\s*$"
    rf"|#[\s(\[<]*(?:\.\.\.|…)[\s(\[<]*(?:keep |the |all )*(?:rest|remaining|existing|previous"
    rf"|original|other|same|unchanged)\b",
    re.IGNORECASE,
)
_HINT = re.compile(
    r"\b(?:same|unchanged|existing|rest|remainder|as before|omitted|no changes?)\b", re.IGNORECASE
)


def is_elision(comment: str) -> bool:
    """Whether a comment stands for code that was left out, like `# rest stays the same`."""
    return len(comment) < 200 and bool(_ELISION.match(comment.strip()))


def refuse_elision(name: str, old: str, new: str) -> None:
    """Refuse new text that has a "rest stays the same" comment in place of old code."""
    olds, news = ([line.strip() for line in split_lines(text)] for text in (old, new))
    if not any("#" in line for line in set(news).difference(olds)):
        return
    if not any(line and line[0] != "#" for line in Counter(olds) - Counter(news)):
        return
    for token in tokens(new):
        if token.type == tokenize.COMMENT and token.string.strip() not in old:
            row = token.start[0] - 1
            code = [line.partition("#")[0].strip() for line in news[max(row - 1, 0) : row + 2]]
            beside_filler = not {"pass", "..."}.isdisjoint(code)
            alone = token.line.lstrip().startswith("#") or beside_filler
            if alone and is_elision(token.string) or beside_filler and _HINT.search(token.string):
                raise Refused(
                    f"`{token.string.strip()}` stands in for code of {name}, which would be lost. "
                    "Send the whole code, or use patch on just the lines that change."
                )


def refuse_losses(name: str, old: ast.stmt, new: ast.stmt) -> None:
    """Refuse a definition that lacks a decorator, a method or the body of the one it replaces."""
    kept = Counter(text.rpartition(".")[2] for text in decorators(new))
    for decorator in decorators(old):
        kept[decorator.rpartition(".")[2]] -= 1
        if kept[decorator.rpartition(".")[2]] < 0:
            raise Refused(
                f"This would drop the decorator @{decorator} from {name}. "
                "Keep it in the source, or take it off on purpose with patch."
            )
    if isinstance(old, Definition) and isinstance(new, Definition) and _is_left_out(old, new):
        raise Refused(
            f"This would replace the body of {name}, or a part of it, with a placeholder. "
            "Send the whole body, or empty it on purpose with patch."
        )
    if isinstance(old, ast.ClassDef):
        olds, news = _members(old), _members(new)
        if lost := [key for key in olds if key not in news]:
            raise Refused(
                f"This would drop {', '.join(lost)} from {name}. To change some methods, put just "
                f"those with the target {name}. To delete one, use remove."
            )
        added = {key.partition("#")[0] for key in news.keys() - olds.keys()}
        for key, member in olds.items():
            if key.partition("#")[0] not in added:
                refuse_losses(f"{name}.{key}", member, news[key])


def _is_left_out(old: Definition, new: Definition) -> bool:
    """Whether `...`, or a docstring that says "as before", stands where there was code."""
    if _is_empty(old) or {"abstractmethod", "overload"} & set(map(last_name, new.decorator_list)):
        return False
    note = ast.get_docstring(new) or ""
    says_so = note != ast.get_docstring(old) and is_elision(f"# {note}")
    return (_has_dots(new) and not _has_dots(old)) or (says_so and _is_empty(new))


def _has_dots(node: Definition) -> bool:
    return any(isinstance(part, ast.Expr) and is_filler(part) for part in node.body)


def _is_empty(node: Definition) -> bool:
    return all(is_filler(part) or is_docstring(part) for part in node.body)


def _members(node: ast.stmt) -> dict[str, ast.stmt]:
    """A class's methods and nested classes by name. A repeat is numbered, as in `total#2`."""
    members: dict[str, ast.stmt] = {}
    seen: Counter[str] = Counter()
    for member in node.body if isinstance(node, ast.ClassDef) else []:
        if isinstance(member, Definition):
            seen[member.name] += 1
            number = f"#{seen[member.name]}" if member.name in members else ""
            members[member.name + number] = member
    return members
