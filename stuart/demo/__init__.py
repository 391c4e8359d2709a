"""A small project and the recorded replies of one ask on it."""

import shutil
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

from stuart.agent.options import AskResult
from stuart.errors import StuartError
from stuart.events import Event
from stuart.git import Repository
from stuart.results import NOT_IN_JSON
from stuart.sync.checkout import Checkout
from stuart.sync.importing import import_folder
from stuart.sync.setup import init

_PROJECT = tomllib.loads(Path(__file__).with_name("project.toml").read_text(encoding="utf-8"))
RECORDING = Path(__file__).with_name("replies.jsonl")
ASK: str = _PROJECT["ask"]


@dataclass(frozen=True)
class DemoStarted(Event):
    ask: str


@dataclass(frozen=True, kw_only=True)
class DemoResult(AskResult):
    """`root` is the new project, and `record` names something that the ask made in it."""

    root: Path
    recorded: bool = True
    record: str = field(default=_PROJECT["record"], metadata=NOT_IN_JSON)


def set_up(folder: Path) -> Path:
    """Make the project, in a git repository of its own where there is git."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise StuartError(f"{folder} is not an empty folder. Name a new one: `stuart demo DIR`.")
    folder.mkdir(parents=True, exist_ok=True)
    if shutil.which("git"):
        repository = Repository(folder)
        repository.run("init", "--quiet")
        if repository.query("var", "GIT_COMMITTER_IDENT") is None:
            repository.run("config", "user.name", "Stuart demo")
            repository.run("config", "user.email", "demo@stuart.invalid")
    layout = init(folder, name="shop", description=_PROJECT["description"])
    for path, text in _PROJECT["files"].items():
        (layout.tree / path).parent.mkdir(parents=True, exist_ok=True)
        (layout.tree / path).write_text(text, encoding="utf-8")
    import_folder(Checkout(layout))
    return layout.root
