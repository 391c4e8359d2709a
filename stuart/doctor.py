"""What works and what does not in a set-up, each with its remedy."""

import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import get_args

from stuart.errors import StuartError
from stuart.events import Emit, ignore
from stuart.execution.environment.declared import declared, off_the_lock, unmet
from stuart.execution.environment.installing import OLDEST_PYTEST
from stuart.execution.environment.interpreter import InterpreterKind
from stuart.execution.environment.pythons import CHOOSE_ANOTHER, PythonRequest
from stuart.execution.executor import Executor
from stuart.execution.sandbox import modes
from stuart.git import Repository
from stuart.layout import Layout
from stuart.llm.connect import connect
from stuart.llm.endpoint import resolve
from stuart.llm.messages import NoTools, Reply, Request, Said, ToolSpec, traits_of
from stuart.records.tree import Tree
from stuart.results import Result
from stuart.settings import Role, RoleSettings, Settings, ignored_in_project, load
from stuart.store.store import Store
from stuart.wording import last_line, listed

_PATIENCE_SECONDS = 120
_TRIAL_TOKENS = 2_000
_INSTALL = "Run `stuart install`."


@dataclass(frozen=True)
class Diagnosis:
    topic: str
    ok: bool
    detail: str
    remedy: str = ""

    def __str__(self) -> str:
        said = f"{self.detail}. {self.remedy}" if self.remedy else self.detail
        return f"{'ok' if self.ok else 'PROBLEM':<9}{self.topic:<14}{said}"


@dataclass(frozen=True, kw_only=True)
class DoctorResult(Result):
    ok: bool
    checks: list[Diagnosis]

    @classmethod
    def of(cls, checks: list[Diagnosis]) -> "DoctorResult":
        failing = ", ".join(check.topic for check in checks if not check.ok)
        text = "\n".join(map(str, checks))
        if failing:
            return cls(ok=False, checks=checks, text=text, error=f"See to: {failing}.", exit_code=2)
        return cls(ok=True, checks=checks, text=text)


def examine(
    layout: Layout | None, emit: Emit = ignore, *, calls: bool = False, folder: Path | None = None
) -> list[Diagnosis]:
    """Outside a project, only the machine and `folder`'s git. `calls` tries each model."""
    try:
        settings = load(layout)
        found = [_settings(layout)]
    except StuartError as error:
        settings, found = Settings.model_construct(), [_failed("settings", error)]
    if layout:
        found += _environment(layout, settings)
    else:
        with tempfile.TemporaryDirectory(prefix="stuart-") as scratch:
            found += _environment(Layout(Path(scratch)), settings)
    found.append(Diagnosis("sandbox", *modes.diagnose(settings)))
    found.append(_guarded("git", lambda: _git(layout.root if layout else folder, settings)))
    if layout:
        found.append(_guarded("database", lambda: _database(layout)))
    check = partial(_called_model, settings, emit) if calls else partial(_model, settings)
    models = (_guarded("model", partial(check, role)) for role in _roles_apart(settings))
    return [*found, *dict.fromkeys(models)]


def _guarded(topic: str, diagnose: Callable[[], Diagnosis]) -> Diagnosis:
    try:
        return diagnose()
    except StuartError as error:
        return _failed(topic, error)


def _failed(topic: str, error: StuartError) -> Diagnosis:
    return Diagnosis(topic, False, error.problem.rstrip("."), error.remedy)


def _settings(layout: Layout | None) -> Diagnosis:
    if layout and (ignored := ignored_in_project(layout)):
        return Diagnosis("settings", False, ignored.rstrip("."), "Remove it from that file.")
    return Diagnosis("settings", True, "valid")


def _environment(layout: Layout, settings: Settings) -> Iterator[Diagnosis]:
    """On the committed state, since pytest itself may import the project."""
    tree = Tree.of()
    with suppress(StuartError):
        tree = Store(layout.database).tree() if layout.database.exists() else tree
    with Executor(layout, settings) as executor:
        interpreter = _guarded("interpreter", lambda: _interpreter(executor, tree))
        yield interpreter
        if interpreter.ok:
            yield _pytest(executor, tree)
            yield _guarded("dependencies", lambda: _dependencies(executor, tree))


def _answer(executor: Executor, tree: Tree, code: str) -> tuple[bool, str]:
    """Whether some Python ran in the sandbox, and the last line that it printed."""
    python = executor.staging.stage(tree).interpreter.python
    result = executor.run(tree, [python, "-c", code], timeout=_PATIENCE_SECONDS)
    return result.exit_code == 0, last_line(result.output)[:200]


def _interpreter(executor: Executor, tree: Tree) -> Diagnosis:
    ran, said = _answer(executor, tree, "import sys; print(sys.version.split()[0])")
    interpreter, request = executor.interpreter, PythonRequest.of(tree)
    which = f"{interpreter.python} ({interpreter.kind})"
    if not ran:
        return Diagnosis("interpreter", False, f"{which} does not start: {said}", CHOOSE_ANOTHER)
    is_own = interpreter.kind is InterpreterKind.OWN
    if not (request.is_met_by if is_own else request.allows)(interpreter):
        detail = f"the project needs {request}, and {which} is {said}"
        return Diagnosis("interpreter", False, detail, _INSTALL if is_own else CHOOSE_ANOTHER)
    return Diagnosis("interpreter", True, f"Python {said} at {which}")


def _pytest(executor: Executor, tree: Tree) -> Diagnosis:
    ran, said = _answer(executor, tree, "import pytest; print(pytest.__version__)")
    if not ran:
        return Diagnosis("pytest", False, f"pytest cannot be imported: {said}", _INSTALL)
    major = said.partition(".")[0]
    if major.isdecimal() and int(major) < OLDEST_PYTEST:
        return Diagnosis("pytest", False, f"pytest {said} is too old", _INSTALL)
    return Diagnosis("pytest", True, f"pytest {said}")


def _dependencies(executor: Executor, tree: Tree) -> Diagnosis:
    stage = executor.staging.stage(tree)
    if build := stage.build:
        left_out = f"; it left out {listed(build.left_out, 20)}" if build.left_out else ""
        return Diagnosis("dependencies", True, f"as uv installed them{left_out}")
    wanted = declared(tree, for_tests=True)
    missing = [str(requirement) for requirement in unmet(wanted, stage.interpreter)]
    if stage.interpreter.kind is not InterpreterKind.OWN:
        missing += off_the_lock(tree, stage.interpreter).values()
    if missing:
        return Diagnosis("dependencies", False, f"missing: {listed(missing, 20)}", _INSTALL)
    return Diagnosis("dependencies", True, f"{len(wanted)} declared, none missing")


def _git(folder: Path | None, settings: Settings) -> Diagnosis:
    if not settings.git:
        return Diagnosis("git", True, "off by your setting")
    if not shutil.which("git"):
        return Diagnosis("git", False, "git is not installed", "Install the system package `git`.")
    repository = Repository.containing(folder) if folder else None
    if repository is None:
        return Diagnosis("git", True, "installed; this is not a repository")
    if repository.query("var", "GIT_COMMITTER_IDENT") is None:
        remedy = "Set user.name and user.email with `git config`."
        return Diagnosis("git", False, "git does not know who commits", remedy)
    return Diagnosis("git", True, "a repository, with an identity to commit as")


def _database(layout: Layout) -> Diagnosis:
    store = Store(layout.database)
    store.verify()
    sizes = f"files: {len(store.tree().stamps):,}, commits: {len(store.commit_ids()):,}"
    return Diagnosis("database", True, f"sound ({sizes})")


def _roles_apart(settings: Settings) -> Iterable[str]:
    """One role for each different model."""
    chosen = (
        (role, settings.roles.get(role, RoleSettings()).model_dump(exclude={"temperature"}))
        for role in get_args(Role)
    )
    return {str(values): role for role, values in reversed(list(chosen))}.values()


def _model(settings: Settings, role: str) -> Diagnosis:
    endpoint = resolve(settings, role)
    key = "with a key" if endpoint.key else "without a key"
    return Diagnosis("model", True, f"{endpoint.model} at {endpoint.address}, {key}; not contacted")


def _called_model(settings: Settings, emit: Emit, role: str) -> Diagnosis:
    model, address = connect(settings, emit), resolve(settings, role).address
    traits = traits_of(model, role)
    tool = ToolSpec("done", "End your turn.", {"type": "object", "properties": {}})
    request = Request(role, "Answer only by calling tools.", [Said("Call done.")], [tool])
    try:
        reply = model.complete(replace(request, reply_tokens=_TRIAL_TOKENS))
    except NoTools:
        reply = Reply()
    which = f"{traits.name} at {address}"
    if not any(call.name == tool.name for call in reply.calls):
        if reply.cut_off:
            detail = f"{which} used up its reply without calling the tool"
            return Diagnosis("model", False, detail, "Lower `effort`, or raise `reply_tokens`.")
        if settings.stepwise is False or not (settings.stepwise or traits.is_small):
            remedy = "Give the server a chat template with tools, or set `stepwise` to true."
            return Diagnosis("model", False, f"{which} answered, but called no tool", remedy)
    is_stepwise = traits.is_small if settings.stepwise is None else settings.stepwise
    facts = [
        f"{which} {'called the tool' if reply.calls else 'answered'}",
        "it will be asked step by step" if is_stepwise else "",
        f"window {traits.window:,}" if traits.window else "window unknown",
        "price unknown" if reply.cost is None else f"this cost ${reply.cost:.4f}",
    ]
    return Diagnosis("model", True, "; ".join(filter(None, facts)))
