"""Read installed packages and the standard library from their files, without importing them."""

import ast
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from stuart.analysis.imports import import_sites
from stuart.analysis.names import dotted_text, exported
from stuart.errors import Refused
from stuart.records.model import Module
from stuart.records.split import MAX_MODULE_BYTES, read_file
from stuart.records.syntax import parse
from stuart.records.tree import Target, Tree, dotted_name
from stuart.workspace.workspace import Workspace

_SOURCES = (".py", ".pyi")


class Installed:
    """The modules of the tests' environment. A target's path is its file's place in a package."""

    def __init__(self, workspace: Workspace) -> None:
        self._project = workspace.tree
        interpreter = workspace.executor.staging.stage(self._project).interpreter
        mypy = find_spec("mypy")
        # Modules written in C have only the stubs that ship with mypy.
        stubs = [Path(mypy.origin).with_name("typeshed") / "stdlib"] if mypy and mypy.origin else []
        self._roots = [interpreter.library, *interpreter.sites, *stubs]

    def find(self, name: str) -> Target | None:
        """`json`, `json:loads` or `json.loads`. None if no such package is installed."""
        place, colon, local = name.strip().strip("`").removesuffix("()").partition(":")
        parts = place.split(".")
        for cut in [len(parts)] if colon else range(len(parts), 0, -1):
            dotted, inner = ".".join(parts[:cut]), local or ".".join(parts[cut:])
            if self._module(dotted):
                if target := self._follow(dotted, inner, set()):
                    return target
                raise Refused(f"The installed {dotted} has no `{inner}`. `tree` lists its names.")
        return None

    def inside(self, target: Target) -> Iterator[tuple[str, str]]:
        """What a module passes on from others, and a package's modules, each with its kind."""
        module = target.file
        if target.record or not isinstance(module, Module):
            return
        folder = module.path.rpartition("/")[0]
        if module.path.endswith("/__init__.py"):
            files = (file for root in self._roots for file in sorted((root / folder).glob("[!_]*")))
            for stem in dict.fromkeys(file.name.partition(".")[0] for file in files):
                if self._file(f"{target.name}.{stem}"):
                    yield f"{target.name}.{stem}", "module"
        passed_on = dict(self._passed_on(module, {module.path}))
        yield from (
            (f"{target.name}:{name}", f"from {origin}") for name, origin in passed_on.items()
        )

    def _passed_on(self, module: Module, seen: set[str]) -> Iterator[tuple[str, str]]:
        """The public names that a module takes from others for its users, each with its origin."""
        package, syntax = module.path.partition("/")[0], parse(module.text)
        listed = {name.value for name in exported(syntax)}
        for imported, *_ in import_sites(module.path, syntax.body):
            is_own = imported.origin.partition(".")[0] == package and "/__init__." in module.path
            source = self._module(imported.origin) if imported.name == "*" else None
            if source and source.path not in seen:
                seen.add(source.path)
                top = (record for record in source.records if not record.depth)
                names = (record.name for record in top if not record.is_nameless)
                yield from ((name, imported.origin) for name in names if _is_public(name))
                yield from self._passed_on(source, seen)
            elif _is_public(imported.bound) and (
                is_own or imported.alias == imported.name or imported.bound in listed
            ):
                yield imported.bound, imported.origin or imported.name

    def _follow(self, dotted: str, local: str, seen: set[tuple[str, str]]) -> Target | None:
        """Through re-exports and base classes, to where a name is defined."""
        module = None if (dotted, local) in seen else self._module(dotted)
        if module is None:
            return None
        seen.add((dotted, local))
        if not local:
            return Target(dotted, module)
        if local in module.positions:
            # Of overloads and fallbacks, the first is as good as any.
            return Target(f"{dotted}:{local}", module, module.positions[local])
        found = (self._follow(*place, seen) for place in _leads(module, local))
        return next(filter(None, found), None)

    def _module(self, dotted: str) -> Module | None:
        if (found := self._file(dotted)) is None:
            return None
        file = read_file(found[0], found[1].read_bytes())
        return file if isinstance(file, Module) else None

    def _file(self, dotted: str) -> tuple[str, Path] | None:
        parts = dotted.split(".")
        # An installed copy of the project could show a role what it may not read.
        if not all(map(str.isidentifier, parts)) or _has_package(self._project, parts[0]):
            return None
        stem = "/".join(parts)
        for root in self._roots:
            for path in (f"{stem}/__init__.py", f"{stem}.py"):
                for file in (root / path, root / f"{path}i"):
                    # A link in a clone's own environment could lead to any file.
                    is_source = file.is_file() and file.resolve().suffix in _SOURCES
                    if is_source and file.stat().st_size <= MAX_MODULE_BYTES:
                        return path, file
        return None


def _is_public(name: str) -> bool:
    return name.isidentifier() and not name.startswith("_")


def _has_package(project: Tree, name: str) -> bool:
    folders = (f"{name}/", f"src/{name}/")
    paths = (path for path in project.stamps if path.endswith(".py"))
    return bool(project.module_path(name)) or any(path.startswith(folders) for path in paths)


def _leads(module: Module, local: str) -> Iterator[tuple[str, str]]:
    """The modules and names that a name, which this module does not define, may stand for."""
    own, body = dotted_name(module.path), parse(module.text).body
    first, _, rest = local.partition(".")
    for node in body:
        if isinstance(node, ast.ClassDef) and node.name == first:
            bases = (base.value if isinstance(base, ast.Subscript) else base for base in node.bases)
            yield from ((own, f"{dotted_text(base)}.{rest}") for base in bases)
    imports = [site.imported for site in import_sites(module.path, body)]
    for imported in imports:
        if imported.bound == first:
            if imported.origin:
                yield imported.origin, ".".join(filter(None, [imported.name, rest]))
            yield imported.meaning, rest
    yield f"{own}.{first}", rest
    yield from ((imported.origin, local) for imported in imports[::-1] if imported.name == "*")
