"""Put a definition in another module, with the imports that it needs and no import cycle."""

import ast
import builtins

from stuart.analysis.imports import Imported, ImportSite
from stuart.analysis.modules import Modules
from stuart.analysis.names import (
    bound_names,
    is_type_checking,
    needed_names,
    statements_in,
    surely_binds,
)
from stuart.edit.places import own_packages
from stuart.edit.refactor.conventions import (
    is_database_model,
    is_found_by_name,
    registering_decorators,
)
from stuart.edit.rewrite.body import body_of
from stuart.edit.rewrite.imports import add_imports, drop_imports, with_closing_import
from stuart.edit.rewrite.moving import ABOUT_THE_MODULE, MovedCode, with_definitions, without_names
from stuart.edit.rewrite.text import rewritten
from stuart.edit.tidy import drop_unused_imports, users_through
from stuart.errors import Refused
from stuart.index.index import Index
from stuart.index.path_roles import PathRole, path_role
from stuart.records.model import File, Module
from stuart.records.tree import Tree
from stuart.wording import listed

Imports = dict[str, list[Imported]]


class ImportCycle(Refused):
    """The two modules of a move would each need the other as it is imported."""


class DefinitionMove:
    """Moves a name from the file `old` to `new`. With `imports_back`, `old` then imports it.

    To avoid a cycle, it takes along the private names that it needs, and `most_public` others.
    """

    def __init__(
        self,
        modules: Modules,
        index: Index,
        source: Module,
        destination: Module,
        name: str,
        most_public: int = 0,
    ) -> None:
        self._most_public = most_public
        self._modules, self._index, self._name = modules, index, name
        self.old, self.new = source.path, destination.path
        self.notes: list[str] = []
        code = MovedCode(body_of(source), {name})
        if any(block.binds != {name} or block.name != name for block in code.blocks):
            raise Refused(
                f"{self.old} binds {name} along with other names, or twice. Untangle it first."
            )
        is_needed = code.is_still_used(name) or name in modules.exports(self.old)
        self._re_exports = not is_needed and is_found_by_name(source, name)
        self.imports_back = is_needed or self._re_exports
        self._registrar = None if self.imports_back else self._registrar_in(source)
        self._plan(code)

    def _registrar_in(self, source: Module) -> str | None:
        """What makes use of the definition as its module is imported, if nothing else does."""
        if is_database_model(source, self._name):
            return "its base class"
        decorators = registering_decorators(source, self._name)
        tree, name = self._modules.tree, f"{self.old}:{self._name}"
        return f"@{decorators[0]}" if decorators and not self._index.used_by(tree, name) else None

    @property
    def also_moved(self) -> list[str]:
        """The names that move with the definition."""
        return sorted(self._code.names - {self._name})

    def _plan(self, code: MovedCode) -> None:
        self._code = code
        self.warnings: list[str] = []
        self._refuse_shared_state()
        for name in sorted(code.binds):
            self._refuse_clash(name)
        words = sorted((code.reads | code.in_examples) - code.binds)
        self._needs = [self._carry(need) for word in words for need in self._imports_for(word)]
        self._refuse_imports_of_itself()

    def _refuse_imports_of_itself(self) -> None:
        """A module can reach itself through an import only once it has run to its end."""
        for need in self._needs:
            if (
                self._modules.provider(self.new, need) == self.new
                and need.bound in self._code.reads
            ):
                is_module = self._modules.path_of(self.new, need.dotted) == self.new
                if (
                    need.bound in self._code.needed_at_once
                    if is_module
                    else need.bound != need.name
                ):
                    raise Refused(
                        f"{self._name} reaches {self.new} as {need.bound}, and would import its "
                        "own module there. Import what it uses by its own name first."
                    )

    def _carry(self, imported: Imported) -> Imported:
        return self._modules.carried(imported, self.old, self.new)

    def _refuse_shared_state(self) -> None:
        nodes = ast.walk(self._modules.syntax(self.old))
        rebound = {word for node in nodes if isinstance(node, ast.Global) for word in node.names}
        if shared := sorted(rebound & (self._code.reads | self._code.names)):
            raise Refused(
                f"{self.old} rebinds {listed(shared)} with `global`, which an import would not "
                "follow. Keep that state in an object first."
            )

    def _refuse_clash(self, name: str) -> None:
        if self._is_taken(name) and not self._means_the_same(name):
            raise Refused(f"{self.new} already uses the name {name}. Rename one of them first.")

    def _is_taken(self, word: str) -> bool:
        """Whether the new module binds a word, or reads it as a builtin or from a star import."""
        modules, new = self._modules, self.new
        if word in modules.binds(new):
            return True
        is_outer = word in vars(builtins) or self._index.resolve(modules.tree, new, word)
        return bool(is_outer) and word in needed_names(modules.syntax(new).body)

    def _means_the_same(self, word: str) -> bool:
        tree = self._modules.tree
        meant = self._index.resolve(tree, self.old, word)
        return meant is not None and meant == self._index.resolve(tree, self.new, word)

    def _imports_for(self, word: str) -> list[Imported]:
        """The imports that make a word mean in the new module what it meant in the old."""
        modules, new, is_read = self._modules, self.new, word in self._code.reads
        if word in ABOUT_THE_MODULE and is_read:
            self.warnings.append(f"{self._name} reads {word}, which now means {new}.")
            return []
        wanted = self._bindings_of(word)
        if word not in modules.binds(new) and not (wanted and self._is_taken(word)):
            return wanted
        present = {other.meaning for other in modules.imports(new) if other.bound == word}
        if wanted and present == {self._carry(need).meaning for need in wanted}:
            return wanted
        if is_read and (wanted or word in vars(builtins)) and not self._means_the_same(word):
            raise Refused(
                f"{self._name} needs {word}, which means something else in {new}. Rename one first."
            )
        return []

    def _bindings_of(self, word: str) -> list[Imported]:
        modules, old = self._modules, self.old
        binders = [block for block in self._code.others if word in block.binds]
        imports = [imported for imported in modules.imports(old) if imported.bound == word]
        only_imports = all(block.is_import for block in binders)
        if imports and (only_imports or all(imported.for_typing for imported in imports)):
            return imports
        if binders and all(_is_for_typing(block.node, word) for block in binders):
            return [self._from(old, word)._replace(for_typing=True)]
        if binders and not surely_binds(modules.syntax(old).body, word):
            self.warnings.append(f"Importing {word} may fail: {old} may not bind it.")
        has_star = "*" in modules.binds(old)
        may_be_starred = has_star and word not in vars(builtins) and word in self._code.reads
        if binders or may_be_starred or self._index.resolve(modules.tree, old, word):
            return [self._from(old, word)]
        return []

    @property
    def _is_relative(self) -> bool:
        return any(map(self._modules.imports_relatively, (self.old, self.new)))

    def _from(self, path: str, word: str) -> Imported:
        """An import of a name from one end of the move, for the other end."""
        importer = self.new if path == self.old else self.old
        imported = self._modules.import_from(importer, path, word, self._is_relative)
        # `x as x` tells linters, and the dropping of unused imports, that it is meant.
        is_public = word in self.also_moved and not word.startswith("_")
        is_kept = self._re_exports if word == self._name else is_public
        is_unused = path == self.new and not self._code.is_still_used(word)
        return imported._replace(alias=word) if is_kept and is_unused else imported

    def apply(self, tree: Tree, imports: Imports) -> Tree:
        """The tree with the definition moved. `imports` are those that its users need."""
        after = self._attempt(tree, imports, [])
        if cycle := self._new_cycle(after):
            late = self._cyclic_imports(Modules(after))
            at_once = {need.bound for need in late} & self._code.needed_at_once
            room = self._most_public - sum(not name.startswith("_") for name in self.also_moved)
            if at_once and (code := self._code.along_with(at_once, room)):
                self._plan(code)
                return self.apply(tree, imports)
            if at_once or not late or self._new_cycle(after := self._attempt(tree, imports, late)):
                first = listed(sorted(at_once), 8)
                is_mutual = any(
                    self._name in block.reads
                    for block in self._code.others
                    if block.binds & at_once
                )
                hint = f"Move {first} first, or choose" if at_once else "Choose"
                if is_mutual:
                    hint = f"It and {first} need each other. Untangle them with patch, or choose"
                raise ImportCycle(
                    f"That would make an import cycle: {' -> '.join(cycle)}. {hint} another module."
                )
            self._note_late({need.bound for need in late})
        if self.also_moved:
            names = listed(self.also_moved, 8)
            self.notes.insert(0, f"moved {names} along, to avoid an import cycle")
        if self._re_exports:
            self.notes.append(f"{self.old} imports it back, as a framework may look there")
        if self._registrar:
            after = self._with_new_module_loaded(after)
        self._warn_of_patches()
        projects = [tree.roots.project_of(path) or "." for path in (self.old, self.new)]
        if projects[0] != projects[1]:
            self.warnings.append(
                f"It leaves the project {projects[0]} for {projects[1]}: check their dependencies."
            )
        nodes = statements_in(self._modules.syntax(self.new).body)
        if line := next((node.lineno for node in nodes if isinstance(node, ast.Assert)), None):
            self.warnings.append(f"Users now import a module that asserts: {self.new}:{line}")
        return after

    def _with_new_module_loaded(self, tree: Tree) -> Tree:
        """The old module imports the new one last, which is safe whichever is imported first."""
        modules, old = Modules(tree), tree.module(self.old)
        if old is None or self.new in modules.loaded_by(self.old):
            return tree
        if path_role(self.old) is PathRole.TEST:
            self.warnings.append(f"Pytest finds {self._name} only in a test module or a conftest.")
            return tree
        statement = modules.import_of(self.old, self.new, self._is_relative).statement(self.old)
        self.warnings.append(
            f"{self.old} now ends by importing {self.new}, so that {self._registrar} still "
            f"registers {self._name}, but after the rest."
        )
        return tree.changed(
            {self.old: with_closing_import(old, statement, f"Registers {self._name}.")}
        )

    def _cyclic_imports(self, modules: Modules) -> list[Imported]:
        """The needed imports that would make a cycle with the new module."""
        return [
            need
            for need in self._needs
            if not need.for_typing
            and (provider := modules.provider(self.new, need))
            and modules.chain(provider, self.new)
        ]

    def _attempt(self, tree: Tree, imports: Imports, late: list[Imported]) -> Tree:
        old, new, code = self.old, self.new, self._code
        files = tree.files([old, new, *imports])
        modules = {file.path: file for file in files if isinstance(file, Module)}
        needs = [
            need._replace(for_typing=True) if need in late else need
            for need in self._needs
            if need not in late or need.bound in code.in_annotations
        ]
        if code.body.lazy_annotations and code.annotations:
            needs.insert(0, Imported("__future__", "annotations"))
        destination = drop_imports(modules[new], self._is_superseded)
        destination = add_imports(destination, needs, own_packages(tree, new))
        modules[new] = with_definitions(destination, modules[old], code.names, late, self._carry)
        modules[old] = without_names(modules[old], code.names)
        back = [*self.also_moved, self._name] if self.imports_back else self.also_moved
        wanted = {**imports, old: imports.get(old, []) + [self._from(new, word) for word in back]}
        changes: dict[str, File | None] = {}
        for path, module in modules.items():
            text = add_imports(module, wanted.get(path, ()), own_packages(tree, path)).text
            changes[path] = rewritten(tree.module(path) or module, text)
        after = tree.changed(changes)
        return after.changed(drop_unused_imports(self._modules.tree, after, self._index).changes)

    def _is_superseded(self, site: ImportSite) -> bool:
        """Whether an import in the new module takes a name that will be defined there."""
        imported, modules = site.imported, self._modules
        return (imported.bound == imported.name and imported.name in self._code.names) and (
            modules.path_of(self.new, imported.origin) == self.old
            or imported in modules.imports(self.new)
        )

    def _new_cycle(self, after: Tree) -> list[str] | None:
        before, modules = self._modules, Modules(after)
        ends = {self.old, self.new}
        for path in before.tree.differences(after):
            added = set(modules.imports(path)) - set(before.imports(path))
            run = (imported for imported in added if imported.origin and not imported.for_typing)
            providers = {modules.provider(path, imported) for imported in run}
            # In a cycle that was there, a name taken from the other end may not be bound yet.
            risky = providers & ends if path in ends else set()
            for loaded in modules.loaded_by(path):
                is_new = loaded in risky or loaded not in before.loaded_by(path)
                if is_new and (chain := modules.chain(loaded, path)):
                    return [path, *chain]
        return None

    def _note_late(self, words: set[str]) -> None:
        code = self._code
        if inside := sorted(words & code.at_run_time):
            self.notes.append(f"it imports {listed(inside)} when called")
        if typed := sorted(words & code.in_annotations):
            self.notes.append(f"its annotations get {listed(typed)} under TYPE_CHECKING")
            if code.evaluates_annotations:
                self.warnings.append(
                    f"A decorator or base class that evaluates the annotations of {self._name} "
                    f"will not find {listed(typed)}."
                )
        if shown := sorted(words & code.in_examples):
            self.notes.append(f"its doctests import {listed(shown)}")

    def _warn_of_patches(self) -> None:
        """Warn of tests that replace, in the old module, something that the definition uses."""
        modules, old = self._modules, self.old
        for word in sorted(self._code.reads & modules.binds(old) - {self._name}):
            if patchers := list(users_through(modules, self._index, old, word, patching=True)):
                self.warnings.append(
                    f"Patching {word} in {old} no longer reaches {self._name}: {listed(patchers)}"
                )


def _is_for_typing(node: ast.stmt, word: str) -> bool:
    """Whether a statement binds a word only for type checkers."""
    return is_type_checking(node) and word not in bound_names(node.orelse)
