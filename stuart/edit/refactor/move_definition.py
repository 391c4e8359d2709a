"""Set a definition in another module, with the imports that it needs and no import cycle."""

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
from stuart.edit.rewrite.body import Block, body_of
from stuart.edit.rewrite.cargo import ABOUT_THE_MODULE, Cargo
from stuart.edit.rewrite.imports import add_imports, drop_imports
from stuart.edit.rewrite.moving import received, without_names
from stuart.edit.rewrite.text import rewritten
from stuart.edit.tidy import drop_unused_imports, users_through
from stuart.errors import Refused
from stuart.index.index import Index
from stuart.records.model import File, Module
from stuart.records.tree import Tree, dotted_name
from stuart.wording import listed

Imports = dict[str, list[Imported]]


class DefinitionMove:
    """`stays` says that the old module goes on importing the name. `notes` are for the summary."""

    def __init__(
        self, modules: Modules, index: Index, source: Module, destination: Module, name: str
    ) -> None:
        self._modules, self._index, self._name = modules, index, name
        self._old, self._new = source.path, destination.path
        self.notes: list[str] = []
        cargo = Cargo(body_of(source), {name})
        if any(block.binds != {name} or block.name != name for block in cargo.blocks):
            raise Refused(
                f"{self._old} binds {name} along with other names, or twice. Untangle it first."
            )
        self.stays = cargo.is_missed(name) or name in modules.exports(self._old)
        self._load(cargo)

    @property
    def along(self) -> list[str]:
        """The private names that move too."""
        return sorted(self._cargo.names - {self._name})

    def _load(self, cargo: Cargo) -> None:
        self._cargo = cargo
        self.warnings: list[str] = []
        self._refuse_shared_state()
        for name in sorted(cargo.binds):
            self._refuse_clash(name)
        words = sorted((cargo.reads | cargo.in_examples) - cargo.binds)
        self._needs = [one for word in words for one in self._imports_for(word)]

    def _refuse_shared_state(self) -> None:
        nodes = ast.walk(self._modules.syntax(self._old))
        rebound = {word for node in nodes if isinstance(node, ast.Global) for word in node.names}
        if shared := sorted(rebound & (self._cargo.reads | self._cargo.names)):
            raise Refused(
                f"{self._old} rebinds {listed(shared)} with `global`, which an import would not "
                "follow. Keep that state in an object first."
            )

    def _refuse_clash(self, name: str) -> None:
        modules, new = self._modules, self._new
        is_hidden = name in vars(builtins) and name in needed_names(modules.syntax(new).body)
        if (name in modules.binds(new) or is_hidden) and not self._means_the_same(name):
            raise Refused(f"{new} already uses the name {name}. Rename one of them first.")

    def _means_the_same(self, word: str) -> bool:
        tree = self._modules.tree
        meant = self._index.resolve(tree, self._old, word)
        return meant is not None and meant == self._index.resolve(tree, self._new, word)

    def _imports_for(self, word: str) -> list[Imported]:
        """What makes a word mean in the new module what it meant in the old."""
        modules, new, is_read = self._modules, self._new, word in self._cargo.reads
        if word in ABOUT_THE_MODULE and is_read:
            self.warnings.append(f"{self._name} reads {word}, which now means {new}.")
            return []
        wanted = self._bindings_of(word)
        if word not in modules.binds(new):
            return wanted
        present = {
            site.imported.meaning for site in modules.sites(new) if site.imported.bound == word
        }
        if wanted and present == {one.meaning for one in wanted}:
            return wanted
        if is_read and (wanted or word in vars(builtins)) and not self._means_the_same(word):
            raise Refused(
                f"{self._name} needs {word}, which means something else in {new}. Rename one first."
            )
        return []

    def _bindings_of(self, word: str) -> list[Imported]:
        modules, old = self._modules, self._old
        binders = [block for block in self._cargo.others if word in block.binds]
        imports = [site.imported for site in modules.sites(old) if site.imported.bound == word]
        if imports and (
            all(one.is_import for one in binders) or all(one.for_typing for one in imports)
        ):
            return imports
        if binders and all(_is_for_typing(block, word) for block in binders):
            return [self._from(old, word)._replace(for_typing=True)]
        if binders and not surely_binds(modules.syntax(old).body, word):
            self.warnings.append(f"Importing {word} may fail: {old} may not bind it.")
        has_star = any(site.imported.name == "*" for site in modules.sites(old))
        may_be_starred = has_star and word not in vars(builtins) and word in self._cargo.reads
        if binders or may_be_starred or self._index.resolve(modules.tree, old, word):
            return [self._from(old, word)]
        return []

    def _from(self, path: str, word: str) -> Imported:
        sites = self._modules.sites(self._old) + self._modules.sites(self._new)
        return Imported(
            dotted_name(path), word, relative=any(one.imported.relative for one in sites)
        )

    def made(self, tree: Tree, imports: Imports) -> Tree:
        """The tree with the definition moved. `imports` are those that its users need."""
        after = self._attempt(tree, imports, [])
        if cycle := self._new_cycle(after):
            late = self._looping(Modules(after))
            urgent = {one.bound for one in late} & self._cargo.urgent
            if urgent and (cargo := self._cargo.with_private(urgent)):
                self._load(cargo)
                return self.made(tree, imports)
            if urgent or not late or self._new_cycle(after := self._attempt(tree, imports, late)):
                hint = f"Move {listed(sorted(urgent), 8)} first, or choose" if urgent else "Choose"
                raise Refused(
                    f"That would make an import cycle: {' -> '.join(cycle)}. {hint} another module."
                )
            self._note_late({one.bound for one in late})
        if self.along:
            self.notes.insert(0, f"moved {listed(self.along, 8)} along, to avoid an import cycle")
        self._warn_of_patches()
        self._warn_of_asserts()
        return after

    def _looping(self, modules: Modules) -> list[Imported]:
        """The needed imports that lead back to the new module."""
        return [
            one
            for one in self._needs
            if not one.for_typing
            and (provider := modules.provider(self._new, one))
            and modules.chain(provider, self._new)
        ]

    def _attempt(self, tree: Tree, imports: Imports, late: list[Imported]) -> Tree:
        old, new, cargo = self._old, self._new, self._cargo
        modules = {
            file.path: file for file in tree.files([old, new, *imports]) if isinstance(file, Module)
        }
        needs = [
            one._replace(for_typing=True) if one in late else one
            for one in self._needs
            if one not in late or one.bound in cargo.in_annotations
        ]
        if cargo.body.lazy_annotations and cargo.annotations:
            needs.insert(0, Imported("__future__", "annotations"))
        destination = drop_imports(modules[new], self._is_superseded)
        destination = add_imports(destination, needs, own_packages(tree, new))
        modules[new] = received(destination, modules[old], cargo.names, late)
        modules[old] = without_names(modules[old], cargo.names)
        back = [self._from(new, word) for word in self.along + [self._name] * self.stays]
        wanted = {**imports, old: imports.get(old, []) + back}
        changes: dict[str, File | None] = {}
        for path, module in modules.items():
            text = add_imports(module, wanted.get(path, ()), own_packages(tree, path)).text
            changes[path] = rewritten(tree.module(path) or module, text)
        after = tree.changed(changes)
        return after.changed(drop_unused_imports(self._modules.tree, after, self._index).changes)

    def _is_superseded(self, site: ImportSite) -> bool:
        """Whether an import in the new module takes a name that will be defined there."""
        one, modules = site.imported, self._modules
        return (one.bound == one.name and one.name in self._cargo.names) and (
            modules.path_of(self._new, one.origin) == self._old
            or any(one == top.imported for top in modules.sites(self._new))
        )

    def _new_cycle(self, after: Tree) -> list[str] | None:
        before, modules = self._modules, Modules(after)
        ends = {self._old, self._new}
        for path in before.tree.differences(after):
            known = {site.imported for site in before.sites(path)}
            fresh = [site.imported for site in modules.sites(path) if site.imported not in known]
            providers = {
                modules.provider(path, one) for one in fresh if one.origin and not one.for_typing
            }
            # In a cycle that was there, a name taken from the other end may not be bound yet.
            risky = providers & ends if path in ends else set()
            for loaded in modules.loaded_by(path):
                is_new = loaded in risky or loaded not in before.loaded_by(path)
                if is_new and (chain := modules.chain(loaded, path)):
                    return [path, *chain]
        return None

    def _note_late(self, words: set[str]) -> None:
        cargo = self._cargo
        if inside := sorted(words & cargo.at_run_time):
            self.notes.append(f"it imports {listed(inside)} when called")
        if typed := sorted(words & cargo.in_annotations):
            self.notes.append(f"its annotations get {listed(typed)} under TYPE_CHECKING")
            if cargo.shows_annotations:
                self.warnings.append(
                    f"A decorator or base class that evaluates the annotations of {self._name} "
                    f"will not find {listed(typed)}."
                )
        if shown := sorted(words & cargo.in_examples):
            self.notes.append(f"its doctests import {listed(shown)}")

    def _warn_of_asserts(self) -> None:
        nodes = statements_in(self._modules.syntax(self._new).body)
        if found := next((node for node in nodes if isinstance(node, ast.Assert)), None):
            place = f"{self._new}:{found.lineno}"
            self.warnings.append(f"Users now import a module that asserts: {place}")

    def _warn_of_patches(self) -> None:
        """Warn of tests that replace, in the old module, something that the definition uses."""
        modules, old = self._modules, self._old
        for word in sorted(self._cargo.reads & modules.binds(old) - {self._name}):
            if patchers := list(users_through(modules, self._index, old, word, patching=True)):
                self.warnings.append(
                    f"Patching {word} in {old} no longer reaches {self._name}: {listed(patchers)}"
                )


def _is_for_typing(block: Block, word: str) -> bool:
    """Whether a statement binds a word only for type checkers."""
    node = block.node
    return (
        isinstance(node, ast.If) and is_type_checking(node) and word not in bound_names(node.orelse)
    )
