"""Read SlopCodeBench's problems: one program, specified in checkpoints that build on each other."""

import re
from pathlib import Path
from typing import Annotated

import yaml
from pydantic import AfterValidator, BaseModel, Field

from stuart.lab.problem import UNRATED, Checkpoint, CheckpointProblem
from stuart.lab.reading import reading
from stuart.layout import read_text
from stuart.records.paths import path_problem
from stuart.settings import Name

_CONFIG = "config.yaml"
# It marks the file as a benchmark's, and is no part of the specification.
_CANARY = re.compile(r"\A\s*<!--.*?-->", re.DOTALL)


def _inner_path(path: str) -> str:
    if reason := path_problem(path):
        raise ValueError(f"{path!r} cannot be in a project, because {reason}")
    return path


_Path = Annotated[str, AfterValidator(_inner_path)]
_Word = Annotated[str, Field(pattern=r"^\w[\w-]*$", max_length=80)]
_Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class _Checkpoint(BaseModel):
    order: int
    timeout: _Seconds | None = None
    include_prior_tests: bool = True


class _Asset(BaseModel):
    path: _Path


class _Config(BaseModel):
    entry_file: _Path
    checkpoints: dict[_Word, _Checkpoint] = Field(min_length=1)
    difficulty: str = UNRATED
    timeout: _Seconds = 30
    test_dependencies: list[Name] | None = None
    static_assets: dict[_Word, _Asset] | None = None


def problems_in(folder: Path) -> list[CheckpointProblem]:
    """The problem that `folder` is, or else those that it holds."""
    folders = [folder] if _is_a_problem(folder) else filter(_is_a_problem, sorted(folder.iterdir()))
    return [_problem(found.resolve()) for found in folders]


def _is_a_problem(folder: Path) -> bool:
    return (folder / _CONFIG).is_file() and any(folder.glob("checkpoint_*.md"))


def _problem(folder: Path) -> CheckpointProblem:
    with reading(folder / _CONFIG):
        try:
            config = _Config.model_validate(yaml.safe_load(read_text(folder / _CONFIG)))
        except yaml.YAMLError as error:
            raise ValueError(f"it is not valid YAML: {' '.join(str(error).split())}") from None
        entry_file = f"{config.entry_file.removesuffix('.py')}.py"
        checkpoints, modules = [], []
        for name, stated in sorted(config.checkpoints.items(), key=lambda item: item[1].order):
            modules.append(f"test_{name}.py")
            if not (folder / "tests" / modules[-1]).is_file():
                raise ValueError(f"its tests/{modules[-1]} is missing")
            checkpoint = Checkpoint(
                name=name,
                spec=_spec(read_text(folder / f"{name}.md"), entry_file),
                test_modules=tuple(modules if stated.include_prior_tests else modules[-1:]),
                test_timeout=stated.timeout or config.timeout,
            )
            checkpoints.append(checkpoint)
        return CheckpointProblem(
            id=folder.name,
            difficulty=config.difficulty.lower(),
            folder=folder,
            entry_file=entry_file,
            checkpoints=tuple(checkpoints),
            test_packages=tuple(config.test_dependencies or ()),
            assets={name: asset.path for name, asset in (config.static_assets or {}).items()},
        )


def _spec(text: str, entry_file: str) -> str:
    text = _CANARY.sub("", text).replace("%%%ENTRYPOINT:entry_file%%%", entry_file)
    return text.replace("%%%ENTRYPOINT:entry_command%%%", f"python {entry_file}").strip()
