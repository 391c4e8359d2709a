"""Where a project keeps its parts, and how its small files are read and replaced."""

import hashlib
import os
import re
import tomllib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from stuart.errors import StuartError

DATABASE = "stuart.db"
SETTINGS = "stuart.toml"
STATE = ".stuart"
RENDERED = "rendered"
STAGING = "rendering"
_DRAFTS = "drafts"
_DRAFT_NAME = re.compile(r"\w[\w.-]{0,63}", re.ASCII)


class NoProject(StuartError):
    """There is no Stuart project here."""


@dataclass(frozen=True)
class GitFolders:
    """A git worktree's `top` folder, its `own` git folder, and the one that all of them share."""

    top: Path
    own: Path
    common: Path

    @classmethod
    def around(cls, folder: Path) -> "GitFolders | None":
        """Read without running git. An archive can ship a `.git` file that names any repository,
        so a repository is believed only if it names the worktree in return.
        """
        for top in (folder, *folder.parents):
            entry = top / ".git"
            if not os.path.lexists(entry):
                continue
            if own := _named_in(entry, r"gitdir: (.+)"):
                if own.parent.name == "worktrees" and _named_in(own / "gitdir", "(.+)") == entry:
                    return cls(top, own, own.parent.parent)
                if _submodule_folder(own) == top:
                    return cls(top, own, own)
            return cls(top, entry, entry)
        return None

    @property
    def main(self) -> Path | None:
        """The main worktree. A bare repository has none."""
        if self.common.name == ".git":
            return self.common.parent
        folder = _submodule_folder(self.common)
        is_mutual = folder and _named_in(folder / ".git", r"gitdir: (.+)") == self.common
        return folder if is_mutual else None


def twins_of(folder: Path) -> list[Path]:
    """The same folder in its repository's other worktrees, the main one first."""
    if (git := GitFolders.around(folder)) is None:
        return []
    notes = sorted(git.common.glob("worktrees/*/gitdir"))
    linked = (entry.parent for note in notes if (entry := _named_in(note, "(.+)")))
    others = (GitFolders.around(top) for top in (git.main, *linked) if top and top != git.top)
    tops = (other.top for other in others if other and other.common == git.common)
    return [top / folder.relative_to(git.top) for top in tops]


def _settings_file(root: Path) -> Path:
    """In place, git hides the settings, so a new worktree shares those of an older one."""
    own = root / SETTINGS
    shared = () if os.path.lexists(own) else (twin / SETTINGS for twin in twins_of(root))
    return next((path for path in shared if read_toml(path).get("in_place") is True), own)


def _submodule_folder(git_folder: Path) -> Path | None:
    return _named_in(git_folder / "config", r"\s*worktree = (.+)")


def _named_in(file: Path, line: str) -> Path | None:
    """The real path that a line of one of git's small files names."""
    try:
        text = os.fsdecode(file.read_bytes()) if file.is_file() else ""
        found = re.search(f"^{line}", text, re.MULTILINE)
        return Path(os.path.realpath(file.parent / found[1].rstrip("\r"))) if found else None
    except (OSError, ValueError):
        return None


@dataclass(frozen=True)
class Layout:
    """A folder that is only being judged has its state, and perhaps its settings, elsewhere."""

    root: Path
    in_place: bool = False
    local_db: bool = False
    other_state: Path | None = None
    other_settings: Path | None = None
    draft_name: str = ""

    @classmethod
    def find(cls, start: Path) -> "Layout":
        """The project that holds `start`."""
        start = start.resolve()
        if not start.is_dir():
            raise StuartError(f"{start} is not a folder. Give the path of a Stuart project.")
        for folder in (start, *start.parents):
            if (folder / DATABASE).is_file() or _settings_file(folder).is_file():
                return cls.at(folder)
        raise NoProject(
            f"No Stuart project in {start} or above it. Run `stuart adopt` in a repository that "
            "has code, or `stuart init` for a new project."
        )

    @classmethod
    def at(cls, root: Path) -> "Layout":
        require_no_link(settings := _settings_file(root))
        stated = read_toml(settings)
        in_place, local_db = stated.get("in_place", False), stated.get("local_db", False)
        if not (isinstance(in_place, bool) and isinstance(local_db, bool)):
            raise StuartError(f"Set in_place and local_db in {SETTINGS} to true or false.")
        layout = cls(root, in_place, in_place or local_db)
        for path in {layout.database, layout.state, layout.tree} - {root}:
            require_no_link(path)
        for path in layout.state.glob("*"):
            # What a killed render left here is only ever unlinked.
            if path.name != STAGING:
                require_no_link(path)
        return layout

    @cached_property
    def git(self) -> GitFolders | None:
        return GitFolders.around(self.root.resolve())

    @cached_property
    def identity(self) -> str:
        """A short hash of where the project is, the same in all of its repository's worktrees."""
        place = self.root.resolve()
        if git := self.git:
            place = (git.main or git.common / "\0") / place.relative_to(git.top)
        return hashlib.sha256(os.fsencode(place)).hexdigest()[:16]

    @cached_property
    def twins(self) -> list[Path]:
        return twins_of(self.root.resolve())

    @property
    def database(self) -> Path:
        return self.root / DATABASE

    @property
    def settings(self) -> Path:
        return self.other_settings or _settings_file(self.root)

    @property
    def state(self) -> Path:
        """Git-ignored working state: draft, work tree, index, test map, transcripts."""
        return self.other_state or self.root / STATE

    @property
    def draft(self) -> Path:
        return self.draft_folder / "draft.json"

    @property
    def stopped_ask(self) -> Path:
        return self.draft_folder / "ask.json"

    @property
    def draft_folder(self) -> Path:
        """Has the draft, and what an ask or an editor keeps about it."""
        return self.state / _DRAFTS / self.draft_name if self.draft_name else self.state

    @property
    def draft_names(self) -> list[str]:
        folders = (path for path in (self.state / _DRAFTS).glob("*") if path.is_dir())
        return sorted(path.name for path in folders if _DRAFT_NAME.fullmatch(path.name))

    def with_draft(self, name: str) -> "Layout":
        if name and not _DRAFT_NAME.fullmatch(name):
            raise StuartError(
                f"{name[:80]!r} cannot name a draft.",
                "Use up to 64 ASCII letters, digits, dots, dashes and underscores.",
            )
        layout = replace(self, draft_name=name)
        require_no_link(layout.draft_folder)
        return layout

    def beside_draft(self, name: str) -> Path:
        """A path in the draft's folder, which is made on demand."""
        self.scratch("")
        self.draft_folder.mkdir(parents=True, exist_ok=True)
        return self.draft_folder / name

    @property
    def tree(self) -> Path:
        """The folder that people read."""
        return self.root if self.in_place else self.root / RENDERED

    def scratch(self, name: str) -> Path:
        """A path in the state folder, which is made on demand and ignores itself."""
        ignore_file = self.state / ".gitignore"
        if not ignore_file.exists():
            self.state.mkdir(parents=bool(self.other_state), exist_ok=True)
            write_atomically(ignore_file, b"*\n")
        return self.state / name

    @property
    def origin(self) -> Path | None:
        """The folder last imported from, whose ignored build outputs the tests may need."""
        note = self.state / "origin"
        folder = note.read_bytes() if note.is_file() else None
        return Path(os.fsdecode(folder)) if folder and self._consent(folder).exists() else None

    def remember_origin(self, folder: Path) -> None:
        consent = self._consent(os.fsencode(folder))
        consent.parent.mkdir(parents=True, exist_ok=True)
        consent.touch()
        write_atomically(self.scratch("origin"), os.fsencode(folder))

    def _consent(self, origin: bytes) -> Path:
        """Outside the project, so that a clone cannot point the tests at a folder of its choice."""
        from platformdirs import user_cache_path

        key = hashlib.sha256(os.fsencode(self.root) + b"\0" + origin).hexdigest()[:32]
        return user_cache_path("stuart") / "origins" / key


def require_no_link(path: Path) -> None:
    """A clone could use a link to send Stuart's reads and writes anywhere."""
    if path.is_symlink():
        raise StuartError(f"{path} is a link, which Stuart will not follow.", "Remove it.")


def read_text(path: Path, most: int | None = None) -> str:
    """A text file that a person wrote, in UTF-8 with or without a BOM, of `most` characters."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(most and most + 1)
    except UnicodeDecodeError as error:
        raise StuartError(f"{path} is not UTF-8 text.", "Save it as UTF-8.") from error
    except OSError as error:
        raise StuartError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from error
    if most and len(text) > most:
        raise StuartError(f"{path} has more than {most:,} characters.", "Split it.")
    return text


def read_toml(path: Path) -> dict[str, Any]:
    """The file's table, empty if there is no such file."""
    try:
        return tomllib.loads(read_text(path)) if path.exists() else {}
    except (ValueError, RecursionError) as error:
        raise StuartError(f"{path} is not valid TOML: {error}.", "Correct that line.") from error


def write_atomically(path: Path, data: bytes, permissions: int = 0o644) -> None:
    """Replace `path` so that a kill leaves the old content or the new, never a part."""
    partial = path.with_name(f".{path.name}.{os.urandom(4).hex()}.part")
    with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, permissions), "wb") as file:
        file.write(data)
    partial.replace(path)
