"""A profile: the prompt templates and the strategy, each of which a folder can override."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, get_args

from jinja2 import DictLoader, StrictUndefined
from jinja2.sandbox import ImmutableSandboxedEnvironment
from pydantic import BaseModel, Field, ValidationError

from stuart.agent.decisions import CodeSelection, Task
from stuart.agent.options import AskOptions
from stuart.agent.strategy_code import CODE_FILE, StrategyCode
from stuart.errors import ProfileFault, StuartError
from stuart.layout import read_text, read_toml
from stuart.markup import fenced
from stuart.settings import Role

STRATEGY_FILE = "profile.toml"
SYSTEM = "_system"
PROMPTS = Path(__file__).with_name("prompts")
_TEMPLATED_ROLES = [role for role in get_args(Role) if role != "meta"]


class Strategy(BaseModel, frozen=True, extra="forbid"):
    iterations: int = Field(
        default=3, ge=1, le=50, description="Coder attempts before the supervisor."
    )
    samples: int = Field(default=1, ge=1, le=20, description="Candidates for each attempt.")
    supervisions: int = Field(default=2, ge=0, le=10, description="Supervisor calls for each task.")
    replans: int = Field(default=1, ge=0, le=10, description="New plans for each ask.")
    turn_steps: int = Field(default=20, ge=1, le=100, description="Requests in one role's turn.")
    search_hits: int = Field(
        default=10, ge=1, le=50, description="Hits that the architect starts from."
    )


@dataclass(frozen=True)
class Briefing:
    """The variables of every template. Each role is given only what it may know.

    `follows` is the role whose conversation this turn continues, if any.
    """

    ask: str = ""
    description: str = ""
    guide: str = ""
    finished: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()
    mypy: bool = False
    task: Task | None = None
    selection: CodeSelection = CodeSelection()
    code: str = ""
    failures: str = ""
    lessons: tuple[str, ...] = ()
    note: str = ""
    has_failing_test: bool = False
    earlier: str = ""
    correction: str = ""
    history: str = ""
    assumptions: tuple[str, ...] = ()
    follows: str = ""
    is_ask_cut: bool = False


class Profile:
    """The templates and the strategy. A model may write templates, so they run in a sandbox."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder
        self.strategy, self.code = Strategy(), StrategyCode()
        if folder:
            _require_profile(folder)
            path = folder / STRATEGY_FILE
            self.strategy = _strategy(read_toml(path), f" in {path}")
            if (folder / CODE_FILE).is_file():
                self.code = StrategyCode(read_text(folder / CODE_FILE))

    @cached_property
    def templates(self) -> dict[str, str]:
        """Each template's source, by file name."""
        overrides = sorted(self.folder.glob("*.j2")) if self.folder else []
        return {path.name: read_text(path) for path in (*sorted(PROMPTS.glob("*.j2")), *overrides)}

    def render(self, role: str, briefing: Briefing) -> str:
        environment = _environment(frozenset(self.templates.items()))
        try:
            return environment.get_template(f"{role}.j2").render(vars(briefing)).strip()
        except Exception as error:
            # A template is a small program, and can fail in any way that Python can.
            line = f" (line {error.lineno})" if hasattr(error, "lineno") else ""
            problem = f"{type(error).__name__}{line}: {error}"
            raise ProfileFault(
                f"The template {role}.j2 fails with {problem}. Correct it."
            ) from None

    def check(self) -> None:
        """Raise StuartError unless every role's prompt renders, and the code answers."""
        self.code.check()
        text, task = "text", Task(title="text")
        filled: dict[str, Any] = {
            name: (text,) if isinstance(default, tuple) else text
            for name, default in vars(Briefing()).items()
        }
        filled |= {"task": task, "selection": CodeSelection((text,), text, (text,))}
        for role in (SYSTEM, *_TEMPLATED_ROLES):
            for briefing in (Briefing(task=task), Briefing(**filled)):
                self.render(role, briefing)


@lru_cache(maxsize=8)
def _environment(templates: frozenset[tuple[str, str]]) -> ImmutableSandboxedEnvironment:
    """It keeps what it has compiled, for the next ask of a chat, a queue or an evaluation."""
    environment = ImmutableSandboxedEnvironment(
        loader=DictLoader(dict(templates)),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["fenced"] = fenced
    return environment


def _require_profile(folder: Path) -> None:
    """Refuse a folder that has files, none of them a profile's. An empty folder is accepted."""
    if not folder.is_dir():
        raise StuartError(f"The profile {folder} is not a folder. Check the path.")
    names = [path.name for path in folder.glob("[!.]*")]
    known = (STRATEGY_FILE, CODE_FILE)
    if names and not any(name.endswith(".j2") or name in known for name in names):
        raise StuartError(
            f"{folder} has no .j2 template and no {' or '.join(known)}. "
            "Give the profile's own folder."
        )


def profile_for(options: AskOptions) -> Profile:
    """The profile that the options name, with their `iterations` and `samples` if given."""
    profile = Profile(options.profile)
    if options.profile:
        profile.check()
    given = {"iterations": options.iterations, "samples": options.samples}
    overrides = {name: value for name, value in given.items() if value is not None}
    profile.strategy = _strategy(profile.strategy.model_dump() | overrides)
    return profile


def _strategy(values: Mapping[str, object], where: str = "") -> Strategy:
    try:
        return Strategy.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        place = f"{problem['loc'][0]}{where}"
        raise StuartError(f"{place} is wrong: {problem['msg']}. Correct it.") from None
