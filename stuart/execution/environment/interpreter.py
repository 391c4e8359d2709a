"""An interpreter and its packages, as learnt from disk without running it."""

import os
import re
import site
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cache, cached_property
from pathlib import Path

from stuart.errors import StuartError
from stuart.execution.sandbox.mounts import Mount, links_along, read_only, real_home
from stuart.records.model import digest_of

OLDEST = (3, 9)
_UNKNOWN_MICRO = 99
_PARTS = ("bin", "lib", "lib64", "include", "ssl", "pyvenv.cfg")
_METADATA = (".dist-info", ".egg-info", ".egg-link")


class InterpreterKind(StrEnum):
    SETTING = "the python setting"
    PROJECT = "the project's own environment"
    ACTIVE = "your environment"
    POETRY = "Poetry's environment"
    NAMED = "the environment that the project names"
    MANAGED = "the environment that Stuart manages"
    OWN = "Stuart's own interpreter"


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def marker_values(release: str) -> dict[str, str]:
    """What a requirement's markers are judged by, on this release of Python."""
    return {"python_full_version": release, "python_version": release.rpartition(".")[0]}


@dataclass(frozen=True)
class Interpreter:
    """`additions` is a folder of packages that Stuart puts before the interpreter's own."""

    python: Path
    kind: InterpreterKind
    additions: Path | None = None

    @classmethod
    def at(cls, python: Path, kind: InterpreterKind) -> "Interpreter":
        # Only the folder is resolved: the last link is what makes it a virtual environment.
        return cls(Path(os.path.realpath(python.parent)) / python.name, kind)

    @staticmethod
    def own() -> "Interpreter":
        return _own(sys.executable)

    @cached_property
    def venv(self) -> Path | None:
        folder = self.python.parent.parent
        return folder if os.path.isfile(folder / "pyvenv.cfg") else None

    @cached_property
    def _config(self) -> dict[str, str]:
        text = (self.venv / "pyvenv.cfg").read_text(errors="replace") if self.venv else ""
        pairs = (line.partition("=") for line in text.splitlines() if "\0" not in line)
        return {key.strip(): value.strip() for key, _, value in pairs}

    @cached_property
    def library(self) -> Path:
        """The standard library's folder. Raises if this is not a Python installation."""
        real = Path(os.path.realpath(self.python))
        homes = [real.parent]
        if "home" in self._config:
            homes.append(Path(os.path.realpath(self._config["home"])))
        hints = f"{real.name} {self._config.get('version', self._config.get('version_info'))}"
        version = found[0] if (found := re.search(r"\d\.\d+", hints)) else "3."
        for home in homes:
            for landmark in sorted(home.parent.glob(f"lib*/py*{version}*/os.py"), reverse=True):
                if landmark.resolve().is_relative_to(home.parent):
                    return landmark.parent
        raise StuartError(
            f"{self.python} is not part of a Python installation.",
            "Set python to the path that `python -c 'import sys; print(sys.executable)'` prints.",
        )

    @property
    def version(self) -> tuple[int, int]:
        major, minor = re.findall(r"\d+", self.library.name)[:2]
        return int(major), int(minor)

    @property
    def release(self) -> str:
        """The version in three numbers. One that is not stated counts as the latest."""
        header = self.library.parent.parent / "include" / self.library.name / "patchlevel.h"
        text = header.read_text(errors="replace") if header.is_file() else ""
        micro = re.search(r"PY_MICRO_VERSION\s+(\d+)", text)
        return "{}.{}.{}".format(*self.version, micro[1] if micro else _UNKNOWN_MICRO)

    @property
    def known_release(self) -> str:
        """For messages: without a third number that the installation does not state."""
        return self.release.removesuffix(f".{_UNKNOWN_MICRO}")

    @cached_property
    def user_site(self) -> Path | None:
        """Where `pip install --user` puts packages, if this interpreter looks there."""
        folder = Path(site.getuserbase(), "lib", self.library.name, "site-packages")
        return folder if self._sees_system and os.path.isdir(folder) else None

    @property
    def _sees_system(self) -> bool:
        return not self.venv or self._config.get("include-system-site-packages") == "true"

    @cached_property
    def sites(self) -> tuple[Path, ...]:
        """The folders of installed packages."""
        base, name = self.library.parent.parent, self.library.name
        found = []
        for prefix in filter(None, [self.venv, base if self._sees_system else None]):
            folders = [f"{lib}/{name}/site-packages" for lib in ("lib", "lib64")]
            folders += [f"local/lib/{name}/dist-packages", "lib/python3/dist-packages"]
            real = (Path(os.path.realpath(prefix / folder)) for folder in folders)
            found += [path for path in real if path.is_relative_to(prefix) and os.path.isdir(path)]
        return tuple(dict.fromkeys(filter(None, [self.additions, *found, self.user_site])))

    @cached_property
    def mounts(self) -> list[Mount]:
        """Mounts for the installation's usual folders only, and not for what lies beside them."""
        mounts: list[Mount] = [*links_along(self.python)]
        if "home" in self._config:
            mounts += links_along(Path(self._config["home"]))
        for prefix in filter(None, [self.library.parent.parent, self.venv]):
            is_personal = prefix in (real_home(), real_home() / ".local")
            for part in _PARTS if is_personal else (*_PARTS, "share"):
                mounts += read_only(prefix / part)
        for folder in filter(None, [self.user_site, self.additions, self.added_programs]):
            mounts += read_only(folder)
        return mounts

    @property
    def added_programs(self) -> Path | None:
        """The commands of the packages in `additions`."""
        if self.additions and self.additions.name == "site-packages":
            return self.additions.parents[2] / "bin"
        return self.additions and self.additions / "bin"

    def entries(self) -> list[os.DirEntry[str]]:
        """The files and folders that are in the package folders now."""
        found = [entry for folder in self.sites if folder.is_dir() for entry in os.scandir(folder)]
        return [entry for entry in found if entry.name != "__pycache__"]

    def distributions(self) -> dict[str, Path]:
        return distributions_in(self.sites)

    def versions(self) -> dict[str, str]:
        return versions_in(self.sites)

    def has_package(self, name: str) -> bool:
        """Whether a distribution or a top-level module of this name is installed."""
        modules = {entry.name.removesuffix(".py") for entry in self.entries()}
        return name in modules or canonical(name) in self.distributions()

    def fingerprint(self) -> str:
        """Changes when the interpreter or its packages do. Raises if it cannot be used."""
        if self.version < OLDEST:
            raise StuartError(
                f"{self.python} is older than Python 3.9.", "Set python to a newer one."
            )
        program = self.python.stat()
        rows = [f"{self.python} {program.st_size} {program.st_mtime_ns} {self.sites}"]
        for entry in self.entries():
            # A package's folder also changes when bytecode is cached in it.
            is_dated = entry.name.endswith((*_METADATA, ".pth", ".py"))
            modified = is_dated and entry.stat(follow_symlinks=False).st_mtime_ns
            rows.append(f"{entry.name} {modified}")
        return digest_of(os.fsencode("\n".join(sorted(rows))))


@cache
def _own(executable: str) -> Interpreter:
    """Asked for before every command, so its folders are looked up only once."""
    return Interpreter.at(Path(executable), InterpreterKind.OWN)


def distributions_in(folders: Sequence[Path]) -> dict[str, Path]:
    """Each installed distribution's metadata, by canonical name. Earlier folders win."""
    return {
        canonical(path.stem.partition("-")[0]): path
        for folder in reversed(folders)
        if folder.is_dir()
        for path in folder.iterdir()
        if path.name.endswith(_METADATA)
    }


def versions_in(folders: Sequence[Path]) -> dict[str, str]:
    names = {name: path.stem.split("-") for name, path in distributions_in(folders).items()}
    return {name: parts[1] for name, parts in names.items() if parts[1:]}
