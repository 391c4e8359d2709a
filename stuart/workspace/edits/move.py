"""Move a top-level definition to another module, with the imports that it needs."""

import ast
import builtins
from dataclasses import replace

from stuart.errors import Refused
from stuart.index.index import Index
from stuart.records.model import File, Module
from stuart.records.rewrite.body import Block, body_of
from stuart.records.rewrite.imports import Imported, add_imports, drop_imports
from stuart.records.rewrite.moving import named_blocks, received, without_blocks
from stuart.records.rewrite.names import (
    Function,
    doctest_words,
    in_scope,
    needed_names,
    surely_binds,
)
from stuart.records.rewrite.text import rewritten
from stuart.records.tree import Target, Tree, dotted_name
from stuart.workspace.draft import Edit
from stuart.workspace.edits.modules import Modules
from stuart.workspace.edits.outcome import listed, refactored, renamed_records
from stuart.workspace.edits.places import module_path_for, new_module, own_packages
from stuart.workspace.edits.put import editable_module
from stuart.workspace.edits.subject import Subject, subject_of
from stuart.workspace.edits.tidy import drop_unused_imports, users_through

_ABOUT_THE_MODULE = {"__name__", "__file__", "__package__", "__spec__", "__doc__", "globals"}


def move(tree: Tree, index: Index, name: str, module: str) -> Edit:
    """Move a function, class or constant into `module`, or a whole module to that name."""
    # These load libcst.
    from stuart.workspace.edits.move_uses import MovedUses
    from stuart.workspace.edits.rename_module import rename_module

    place = module.strip()
    found = tree.find(place)
    subject = _subject(tree, index, name, found)
    target = subject.target
    source, record = editable_module(target), target.record
    if not (record and record.name):
        if found and found.path.endswith("__init__.py"):
            place = f"{found.name}.{dotted_name(source.path).rpartition('.')[2]}"
        return rename_module(tree, index, source, place)
    if record.depth or record.is_nameless or subject.is_part or (found and found.record):
        raise Refused(
            "move takes a function, class or constant from the top level of one module to that of "
            "another. For anything else, use put and then remove."
        )
    if found and found.path == source.path:
        return Edit({}, f"No change: {target.name} is already there", (target.name,))
    destination, packages = (
        (editable_module(found), {}) if found else new_module(tree, module_path_for(tree, place))
    )
    plan = _Move(Modules(tree), index, source, destination, record.qualname)
    uses = MovedUses(tree, index, subject, destination.path, plan.stays)
    uses.run()
    redirected = tree.changed({**packages, destination.path: destination, **uses.changes()})
    after, note = plan.made(redirected, uses.imports)
    changes = {path: after.get(path) for path in tree.differences(after)}
    old = target.name.partition("#")[0]
    renames = renamed_records(tree, old, after.name_of(destination.path, record.qualname))
    summary = f"Moved {old} to {after.name_of(destination.path)}{note}"
    return refactored(changes, summary, renames, [*uses.warnings, *plan.warnings])


def _subject(tree: Tree, index: Index, name: str, destination: Target | None) -> Subject:
    place, _, local_name = name.rpartition(":")
    if destination and tree.find(place) and not tree.find(name):
        # The same move may have been made already.
        done = tree.find(f"{destination.path}:{local_name}")
        name = done.name if done else name
    return subject_of(tree, index, name)


class _Move:
    def __init__(
        self, modules: Modules, index: Index, source: Module, destination: Module, name: str
    ) -> None:
        self._modules, self._index, self._name = modules, index, name
        self._source, self._destination = source, destination
        self.warnings: list[str] = []
        body = body_of(source)
        self._blocks = named_blocks(body, name)
        self._others = [block for block in body.blocks if block not in self._blocks]
        self._is_lazy = body.lazy_annotations
        nodes = [node for block in self._blocks for node in block.nodes]
        self._reads = needed_names(nodes, at_once=False) - {name}
        self._at_once = needed_names(nodes, at_once=True, annotations=not self._is_lazy)
        self._at_run_time = needed_names(nodes, at_once=False, annotations=False) | self._at_once
        self._in_examples = doctest_words("".join(block.code for block in self._blocks)) - {name}
        rest = body.head + "".join(block.code for block in self._others)
        self.stays = (
            any(name in block.reads for block in self._others)
            or name in modules.exports(source.path)
            or name in doctest_words(rest)
        )
        self._refuse_entanglement()
        self._needs = [
            one
            for word in sorted(self._reads | self._in_examples)
            for one in self._imports_for(word)
        ]

    def _refuse_entanglement(self) -> None:
        name, path = self._name, self._source.path
        if any(block.binds != {name} for block in self._blocks) or any(
            name in block.binds for block in self._others
        ):
            raise Refused(
                f"{path} binds {name} along with other names, or twice. Untangle it first."
            )
        rebound = {
            word
            for node in ast.walk(self._modules.syntax(path))
            if isinstance(node, ast.Global)
            for word in node.names
        }
        if shared := sorted(rebound & (self._reads | {name})):
            raise Refused(
                f"{path} rebinds {listed(shared)} with `global`, which an import would not follow. "
                "Keep that state in an object first."
            )
        new = self._destination.path
        known = self._index.resolve(self._modules.tree, new, name)
        is_same = known == self._modules.tree.name_of(path, name)
        is_read = name in needed_names(self._modules.syntax(new).body, at_once=False)
        if not is_same and (
            name in self._modules.binds(new) or (is_read and name in vars(builtins))
        ):
            raise Refused(f"{new} already uses the name {name}. Rename one of them first.")

    def _imports_for(self, word: str) -> list[Imported]:
        """What makes a word mean in the new module what it meant in the old."""
        modules, old, new = self._modules, self._source.path, self._destination.path
        if word in _ABOUT_THE_MODULE and word in self._reads:
            self.warnings.append(f"{self._name} reads {word}, which now means {new}.")
            return []
        meant = self._index.resolve(modules.tree, old, word)
        wanted = self._bindings_of(word, meant)
        if word not in modules.binds(new):
            return wanted
        present = {
            site.imported.meaning for site in modules.sites(new) if site.imported.bound == word
        }
        if wanted and present == {one.meaning for one in wanted}:
            return wanted
        is_same = meant and meant == self._index.resolve(modules.tree, new, word)
        if not is_same and word in self._reads and (wanted or word in vars(builtins)):
            raise Refused(
                f"{self._name} needs {word}, which means something else in {new}. Rename one first."
            )
        return []

    def _bindings_of(self, word: str, meant: str | None) -> list[Imported]:
        sites = self._modules.sites(self._source.path)
        binders = [block for block in self._others if word in block.binds]
        imports = [site.imported for site in sites if site.imported.bound == word]
        if imports and (
            all(one.is_import for one in binders) or all(one.for_typing for one in imports)
        ):
            return imports
        stars = [site.imported for site in sites if site.imported.name == "*"]
        is_outer = word not in vars(builtins) and word in self._reads
        if binders and not surely_binds(self._modules.syntax(self._source.path).body, word):
            self.warnings.append(f"Importing {word} may fail: {self._source.path} may not bind it.")
        if binders or meant or (stars and is_outer):
            return [self._from(self._source.path, word)]
        return []

    def _from(self, path: str, word: str) -> Imported:
        sites = self._modules.sites(self._source.path) + self._modules.sites(self._destination.path)
        return Imported(
            dotted_name(path), word, relative=any(one.imported.relative for one in sites)
        )

    def made(self, tree: Tree, imports: dict[str, list[Imported]]) -> tuple[Tree, str]:
        """The tree with the definition moved, and a note if its imports had to be put off."""
        self._note_patches()
        self._note_conditions()
        after = self._attempt(tree, imports, [])
        if not (cycle := self._new_cycle(after)):
            return after, ""
        looping = Modules(after)
        new = self._destination.path
        late = [
            one
            for one in self._needs
            if not one.for_typing
            and (provider := looping.provider(new, one))
            and looping.chain(provider, new)
        ]
        words = {one.bound for one in late}
        is_function = all(isinstance(block.node, Function) for block in self._blocks)
        if late and not words & self._at_once and (is_function or not words & self._at_run_time):
            after = self._attempt(tree, imports, late)
            if not self._new_cycle(after):
                if lost := sorted(words & self._in_examples):
                    self.warnings.append(
                        f"The doctests of {self._name} must import {listed(lost)}."
                    )
                inside = sorted(words & self._at_run_time)
                return after, f"; it imports {listed(inside)} when called" if inside else ""
        hint = f"Move {listed(sorted(words))} first, or choose" if words else "Choose"
        raise Refused(
            f"That would make an import cycle: {' -> '.join(cycle)}. {hint} another module."
        )

    def _attempt(
        self, tree: Tree, imports: dict[str, list[Imported]], late: list[Imported]
    ) -> Tree:
        old, new, name = self._source.path, self._destination.path, self._name
        modules = {
            file.path: file for file in tree.files([old, new, *imports]) if isinstance(file, Module)
        }
        inner = [one for one in late if one.bound in self._at_run_time]
        needs = [
            replace(one, for_typing=True) if one in late else one
            for one in self._needs
            if one not in late or one.bound in self._reads - self._at_run_time
        ]
        if self._is_lazy and any(map(_has_annotations, self._blocks)):
            needs.insert(0, Imported("__future__", "annotations"))
        destination = drop_imports(
            modules[new], lambda site: site.imported.bound == site.imported.name == name
        )
        destination = add_imports(destination, needs, own_packages(tree, new))
        modules[new] = received(destination, modules[old], name, inner)
        modules[old] = without_blocks(modules[old], name)
        wanted = {**imports, old: imports.get(old, []) + [self._from(new, name)] * self.stays}
        changes: dict[str, File | None] = {}
        for path, module in modules.items():
            text = add_imports(module, wanted.get(path, ()), own_packages(tree, path)).text
            changes[path] = rewritten(tree.module(path) or module, text)
        after = tree.changed(changes)
        return after.changed(drop_unused_imports(self._modules.tree, after, self._index).changes)

    def _new_cycle(self, after: Tree) -> list[str] | None:
        before, modules = self._modules, Modules(after)
        ends = {self._source.path, self._destination.path}
        for path in before.tree.differences(after):
            known = {site.imported for site in before.sites(path)}
            fresh = [site.imported for site in modules.sites(path) if site.imported not in known]
            providers = {modules.provider(path, one) for one in fresh if one.origin}
            # In a cycle that was there, a name taken from the other end may not be bound yet.
            risky = providers & ends if path in ends else set()
            for loaded in modules.loaded_by(path):
                is_new = loaded in risky or loaded not in before.loaded_by(path)
                if is_new and (chain := modules.chain(loaded, path)):
                    return [path, *chain]
        return None

    def _note_conditions(self) -> None:
        path = self._destination.path
        for node in in_scope(self._modules.syntax(path).body):
            if isinstance(node, ast.Assert):
                self.warnings.append(
                    f"Users now import a module that asserts: {path}:{node.lineno}"
                )
                return

    def _note_patches(self) -> None:
        """Warn of tests that replace, in the old module, something that the definition uses."""
        old = self._source.path
        for word in sorted(self._reads & self._modules.binds(old)):
            if patchers := list(
                users_through(self._modules, self._index, old, word, patching=True)
            ):
                self.warnings.append(
                    f"Patching {word} in {old} no longer reaches {self._name}: {listed(patchers)}"
                )


def _has_annotations(block: Block) -> bool:
    nodes = ast.walk(block.node)
    return any(getattr(one, "annotation", None) or getattr(one, "returns", None) for one in nodes)
