"""A tree is one state of all the files of a project. It finds files and records by name."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from stuart.records.model import File, Kind, Module, Record, Stamp, digest_of
from stuart.records.roots import SETTINGS_FILES, ImportRoots, Root, module_stem

Loader = Callable[[list[str]], Iterable[File]]
Changes = Mapping[str, File | None]
"""New files by path; None removes one."""


@dataclass(frozen=True)
class Target:
    """What a name stands for: a whole file, or the record at `position` in a module."""

    name: str
    file: File
    position: int | None = None

    @property
    def path(self) -> str:
        return self.file.path

    @property
    def record(self) -> Record | None:
        if isinstance(self.file, Module) and self.position is not None:
            return self.file.records[self.position]
        return None

    @property
    def kind(self) -> Kind:
        if self.record:
            return self.record.kind
        return Kind.MODULE if isinstance(self.file, Module) else Kind.FILE

    @property
    def line(self) -> int:
        if isinstance(self.file, Module) and self.position is not None:
            return self.file.first_line(self.position)
        return 1

    @property
    def source(self) -> str | None:
        """The text, members included; None for a binary file or a link."""
        if isinstance(self.file, Module) and self.position is not None:
            return self.file.source_of(self.position)
        return self.file.text

    @property
    def data(self) -> bytes:
        """The exact bytes of a file, or a record's source in its file's encoding."""
        if isinstance(self.file, Module) and self.position is not None:
            return self.file.source_of(self.position).encode(self.file.encoding)
        return self.file.data


@dataclass
class _RootsCache:
    """Shared by the trees of one base: its settings files, and the roots for each state of them."""

    paths: list[str] | None = None
    by_stamps: dict[tuple[tuple[str, Stamp | None], ...], ImportRoots] = field(default_factory=dict)


class Tree:
    """An immutable set of files, loaded on demand.

    Trees made by `changed` share their base, so deriving and comparing them costs only as much as
    what differs, whatever the size of the project.
    """

    def __init__(self, base: Mapping[str, Stamp], load: Loader, overlay: Changes | None = None):
        self._base, self._load, self._overlay = base, load, overlay or {}
        self._roots_cache = _RootsCache()

    @classmethod
    def of(cls, files: Iterable[File] = ()) -> "Tree":
        by_path = {file.path: file for file in files}
        stamps = {path: file.stamp for path, file in by_path.items()}
        return cls(stamps, lambda paths: [by_path[path] for path in paths])

    def changed(self, changes: Changes) -> "Tree":
        overlay = {
            path: file
            for path, file in {**self._overlay, **changes}.items()
            if (file.stamp if file else None) != self._base.get(path)
        }
        tree = Tree(self._base, self._load, overlay)
        tree._roots_cache = self._roots_cache
        return tree

    def stamp(self, path: str) -> Stamp | None:
        if path in self._overlay:
            file = self._overlay[path]
            return file.stamp if file else None
        return self._base.get(path)

    def __contains__(self, path: str) -> bool:
        return self.stamp(path) is not None

    @cached_property
    def stamps(self) -> dict[str, Stamp]:
        """Every file's stamp, in order of path."""
        paths = sorted({*self._base, *self._overlay})
        return {path: stamp for path in paths if (stamp := self.stamp(path))}

    @cached_property
    def digest(self) -> str:
        rows = (f"{path}\0{digest}\0{mode}\0" for path, (digest, mode) in self.stamps.items())
        return digest_of("".join(rows).encode())

    @cached_property
    def roots(self) -> ImportRoots:
        cache = self._roots_cache
        if cache.paths is None:
            cache.paths = _settings_among(self._base)
        paths = sorted({*cache.paths, *_settings_among(self._overlay)})
        stamps = tuple((path, self.stamp(path)) for path in paths)
        if stamps not in cache.by_stamps:
            cache.by_stamps[stamps] = ImportRoots(self.files(paths))
        return cache.by_stamps[stamps]

    def get(self, path: str) -> File | None:
        return next(self.files([path]), None)

    def module(self, path: str) -> Module | None:
        file = self.get(path)
        return file if isinstance(file, Module) else None

    def files(self, paths: Iterable[str] | None = None) -> Iterator[File]:
        """Those of `paths` that exist, or all files, in no set order. Loads in bulk."""
        stored = []
        for path in self.stamps if paths is None else paths:
            if path not in self._overlay:
                if path in self._base:
                    stored.append(path)
            elif file := self._overlay[path]:
                yield file
        if stored:
            yield from self._load(stored)

    def differences(self, other: "Tree") -> list[str]:
        """The paths that are added, changed or removed between two trees."""
        paths = {*self._overlay, *other._overlay}
        if self._base is not other._base:
            paths.update(path for path, _ in self._base.items() ^ other._base.items())
        return sorted(path for path in paths if self.stamp(path) != other.stamp(path))

    def module_at(self, stem: str) -> str | None:
        """The module at a path without `.py`. A package wins over a module, as in Python."""
        places = (f"{stem}/__init__.py".lstrip("/"), f"{stem}.py")
        return next((path for path in places if path in self), None)

    def module_path(self, dotted: str) -> str | None:
        """The file of a dotted name as records spell it: from `src/`, or from the tree's top."""
        stem = dotted.replace(".", "/")
        return self.module_at(f"src/{stem}") or self.module_at(stem) if stem else None

    def imported_path(self, dotted: str, importer: str = "") -> str | None:
        """The file that an absolute import means. If two other projects offer it, neither."""

        def offered(roots: list[Root]) -> list[str]:
            stems = (root.stem_of(dotted) for root in roots)
            return [path for stem in stems if stem and (path := self.module_at(stem))]

        if near := offered(self.roots.around(importer)):
            return near[0]
        far = set(offered(self.roots.beside(importer)))
        return far.pop() if len(far) == 1 else None

    def name_of(self, path: str, local_name: str = "") -> str:
        """The name of a file or of a record in it. A module with no dotted name goes by path."""
        dotted = dotted_name(path)
        named = path.endswith(".py") and self.module_path(dotted) == path and dotted not in self
        name = dotted if named else path
        return f"{name}:{local_name}" if local_name else name

    def find(self, name: str) -> Target | None:
        """What a path, module, `module:qualname` or `path:LINE` names. A bare name gives None."""
        if file := self._file_named(name):
            return Target(self.name_of(file.path) if isinstance(file, Module) else file.path, file)
        place, _, local_name = name.rpartition(":")
        file = self._file_named(place) if local_name else None
        if file is None:
            return None
        is_line = local_name.isascii() and local_name.isdigit() and len(local_name) < 10
        if not isinstance(file, Module):
            return Target(file.path, file) if is_line else None
        if is_line:
            position = file.position_at(int(local_name))
        else:
            unnumbered = local_name.removesuffix("#1")
            position = file.positions.get(local_name, file.positions.get(unnumbered))
        if position is None:
            return None
        return Target(self.name_of(file.path, file.records[position].name), file, position)

    def _file_named(self, name: str) -> File | None:
        name = name.removeprefix("./")
        path = name if name in self else self.module_path(name.rstrip("/"))
        if path is None and name.replace(".", "").isidentifier():
            path = self.imported_path(name)
        return self.get(path) if path else None


def _settings_among(paths: Iterable[str]) -> list[str]:
    alike = (path for path in paths if path.endswith(SETTINGS_FILES))
    return [path for path in alike if path.rpartition("/")[2] in SETTINGS_FILES]


def dotted_name(path: str) -> str:
    """A module's name in records: `shop.cart` for `src/shop/cart.py`, `shop` for its package."""
    return module_stem(path).removeprefix("src/").replace("/", ".")
