"""Measure the code's size and quality at each commit. Each file version is measured once."""

import ast
import re
from collections import Counter
from dataclasses import dataclass, field

from stuart.records.lines import count_lines
from stuart.records.model import File, Kind, Module, Record, digest_of
from stuart.records.syntax import parse_record
from stuart.results import Result
from stuart.store.details import AskSummary
from stuart.store.history import Commit, Origin
from stuart.workspace.workspace import Workspace

_WORD = re.compile(r"[^\W\d]\w*")
_DUPLICATE_FROM_NODES = 20
_UNNAMED = (Kind.MODULE, Kind.IMPORT, Kind.STATEMENT)


@dataclass(frozen=True)
class CommitStats:
    """The project's code, tests aside, after one commit. None is for what does not apply."""

    commit: str
    kind: str
    message: str
    title: str
    records: int
    mean_lines: float
    max_lines: int
    duplicates: int
    unused: int
    tests: int | None
    attempts: int | None
    tokens: int | None
    person: bool


@dataclass(frozen=True, kw_only=True)
class StatsResult(Result):
    """`commits` are oldest first, along first parents: a merged branch is one of them."""

    commits: list[CommitStats]


@dataclass
class _Measures:
    """Counts that add up over files."""

    defined: Counter[str] = field(default_factory=Counter)
    mentioned: Counter[str] = field(default_factory=Counter)
    bodies: Counter[str] = field(default_factory=Counter)
    lengths: Counter[int] = field(default_factory=Counter)

    def add(self, other: "_Measures", sign: int) -> None:
        for name, counts in vars(self).items():
            (counts.update if sign > 0 else counts.subtract)(getattr(other, name))


def stats(workspace: Workspace) -> StatsResult:
    store, revisions = workspace.store, workspace.store.revisions()
    total, by_path, rows = _Measures(), dict[str, _Measures](), []
    for commit in _main_line(store.commits()):
        revised = [file for file in revisions.get(commit.id, []) if file.path.endswith(".py")]
        for revision in revised:
            total.add(by_path.pop(revision.path, _Measures()), -1)
        for file in store.before_and_after(revised)[1].files():
            if not workspace.gate.is_test(workspace.committed, file.path):
                by_path[file.path] = _measured(file)
                total.add(by_path[file.path], 1)
        rows.append(_row(commit, total))
    return StatsResult(commits=rows)


def _main_line(newest_first: list[Commit]) -> list[Commit]:
    line: list[Commit] = []
    for commit in newest_first:
        if not line or line[-1].parents[:1] == (commit.id,):
            line.append(commit)
    return line[::-1]


def _measured(file: File) -> _Measures:
    measures = _Measures()
    for record in file.records if isinstance(file, Module) else ():
        if record.kind not in (Kind.MODULE, Kind.IMPORT):
            measures.mentioned.update(set(_WORD.findall(record.source)) - {record.short_name})
        if record.kind not in _UNNAMED:
            measures.defined[record.short_name] += 1
        if record.kind is Kind.FUNCTION:
            measures.lengths[count_lines(record.source.rstrip()) + 1] += 1
            measures.bodies.update(_body_shape(record))
    return measures


def _body_shape(record: Record) -> list[str]:
    """A hash of a function's body, ignoring its docstring and local names. Empty if it is short."""
    try:
        tree = parse_record(record)
    except SyntaxError:
        return []
    kinds = (ast.FunctionDef, ast.AsyncFunctionDef)
    function = next(node for node in ast.walk(tree) if isinstance(node, kinds))
    has_docstring = ast.get_docstring(function) is not None
    body = ast.Module(function.body[1:] if has_docstring else function.body, [])
    nodes = [node for node in ast.walk(body) if isinstance(node, ast.expr | ast.stmt)]
    names = [node for node in nodes if isinstance(node, ast.Name)]
    local = [node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)]
    local += [node.id for node in names if isinstance(node.ctx, ast.Store)]
    numbers = {name: str(number) for number, name in enumerate(dict.fromkeys(local))}
    for node in names:
        node.id = numbers.get(node.id, node.id)
    shape = [(type(node).__name__, *_leaves(node)) for node in ast.walk(body)]
    return [digest_of(ascii(shape).encode())] if len(nodes) >= _DUPLICATE_FROM_NODES else []


def _leaves(node: ast.AST) -> list[object]:
    values = (value for _, value in ast.iter_fields(node) if not isinstance(value, ast.AST))
    return [len(value) if isinstance(value, list) else value for value in values]


def _row(commit: Commit, total: _Measures) -> CommitStats:
    details, lengths = commit.details, +total.lengths
    ask = details.ask or AskSummary()
    unused = (
        count
        for name, count in total.defined.items()
        if total.mentioned[name] <= 0 and not name.startswith("__") and name != "main"
    )
    return CommitStats(
        commit.id,
        commit.kind.value,
        commit.message.partition("\n")[0],
        commit.title,
        records=total.defined.total(),
        mean_lines=round(sum(lengths.elements()) / max(lengths.total(), 1), 1),
        max_lines=max(lengths, default=0),
        duplicates=sum(count - 1 for count in total.bodies.values() if count > 1),
        unused=sum(unused),
        tests=details.tests.ran if details.tests else None,
        attempts=ask.attempts,
        tokens=ask.usage.total_tokens if ask.usage else None,
        person=commit.kind is not Origin.ASK or bool(ask.resumed or details.test_changes),
    )
