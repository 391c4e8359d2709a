"""Choose where a new statement goes, so that the module still imports and runs."""

import ast
import builtins
from collections import defaultdict
from collections.abc import Iterable

from stuart.analysis.names import is_docstring, is_main_guard, needed_names, statements_in
from stuart.analysis.scopes import Function, Import
from stuart.edit.rewrite.body import Block, Body


class Placer:
    """Adds blocks to a body, each after what it needs and before what needs it."""

    def __init__(self, body: Body) -> None:
        self._body = body
        self._at_once: dict[Block, set[str]] = {}
        self._when_run: dict[Block, set[str]] = {}
        self._providers: dict[str, list[Block]] = defaultdict(list)
        self._users: dict[str, list[Block]] = defaultdict(list)
        self._guard = next((block for block in body.blocks if is_main_guard(block.node)), None)
        for block in body.blocks:
            for name in block.binds:
                self._providers[name].append(block)

    def add(self, block: Block, wanted: int | None = None, earliest: int = 0) -> None:
        """Insert a block at `wanted`, or where its kind usually goes, if its needs allow that."""
        blocks = self._body.blocks
        if not self._when_run:
            for other in blocks:
                self.reaches(other)
        reached = self.reaches(block)
        least = self._after(self.needs(block))
        index = max(self._usual_place(block) if wanted is None else wanted, earliest)
        index = max(index, self._after(reached))
        if not self._body.owner:
            index = min(index, max(self._end(), least))
        for name in block.binds - self._providers.keys():
            for position, user in self._placed(self._users[name]):
                if name in self.needs(user) or position >= least:
                    index = min(index, position)
        self._body.insert(index, block)
        if is_main_guard(block.node):
            self._guard = block
        for name in block.binds:
            self._providers[name].append(block)
            for user in list(self._users[name]):
                if self._runs_code(user):
                    self._follow(user, block.reads)

    def move_needs_up(self, changed: Iterable[Block]) -> None:
        """Move above each changed block the definitions that it reads at import time."""
        blocks = self._body.blocks
        pending, moved = list(changed), set()
        while pending:
            block = pending.pop()
            for name in sorted(self.needs(block) - block.binds - vars(builtins).keys()):
                providers = [other for other in self._providers.get(name, ()) if other in blocks]
                first = min(providers, key=blocks.index, default=block)
                is_below = blocks.index(first) > blocks.index(block)
                if is_below and self._may_move(first, block) and (first, block) not in moved:
                    moved.add((first, block))
                    self._body.remove(first)
                    self._body.insert(blocks.index(block), first)
                    pending.append(first)

    def needs(self, block: Block) -> set[str]:
        """The names that a block reads while the module is imported."""
        if block not in self._at_once:
            eager = not self._body.lazy_annotations
            self._at_once[block] = needed_names(block.nodes, at_once=True, annotations=eager)
        return self._at_once[block]

    def reaches(self, block: Block) -> set[str]:
        """The names that a block needs and, if it makes calls, all that their definitions read."""
        self._follow(block, self.needs(block))
        return self._when_run[block]

    def _may_move(self, provider: Block, user: Block) -> bool:
        # In a class, a name that is defined further down means the module's name above it.
        return not self._body.owner and not self.needs(provider) & user.binds

    def _runs_code(self, block: Block) -> bool:
        return not self._body.owner and _calls(block)

    def _follow(self, block: Block, names: set[str]) -> None:
        """Record that a block reads these names at import time, and what they read if it calls."""
        known = self._when_run.setdefault(block, set())
        pending, runs_code = list(names), bool(names) and self._runs_code(block)
        while pending:
            name = pending.pop()
            if name not in known:
                known.add(name)
                self._users[name].append(block)
                for provider in self._providers.get(name, ()) if runs_code else ():
                    pending += provider.reads

    def _placed(self, candidates: list[Block]) -> list[tuple[int, Block]]:
        blocks = self._body.blocks
        return [(blocks.index(block), block) for block in candidates if block in blocks]

    def _after(self, names: set[str]) -> int:
        found = (self._placed(self._providers.get(name, [])) for name in names)
        return max((position + 1 for placed in found for position, _ in placed), default=0)

    def _end(self) -> int:
        return self._body.blocks.index(self._guard) if self._guard else len(self._body.blocks)

    def _usual_place(self, block: Block) -> int:
        if block.is_definition or is_main_guard(block.node):
            return self._end()
        if is_docstring(block.node) and self._body.owner:
            return 0
        blocks = self._body.blocks[: self._end()]
        opening = next(
            (position for position, other in enumerate(blocks) if other.is_definition), len(blocks)
        )
        if any(isinstance(node, Import) for node in statements_in(block.nodes)):
            return max(
                (position + 1 for position in range(opening) if blocks[position].is_import),
                default=0,
            )
        # A value computed from the module's own names may depend on any statement above.
        providers = (other for name in self.needs(block) for other in self._providers.get(name, ()))
        is_computed = any(not other.is_import for other in providers) and self._runs_code(block)
        return len(blocks) if block.name.startswith("@") or is_computed else opening


def _calls(block: Block) -> bool:
    """Whether defining a block may run other code: a call, a decorator or a base class's hook."""
    pending: list[ast.AST] = [*block.nodes]
    while pending:
        node = pending.pop()
        has_hook = getattr(node, "decorator_list", None) or getattr(node, "bases", None)
        if has_hook or isinstance(node, ast.Call):
            return True
        pending += [node.args] if isinstance(node, Function) else ast.iter_child_nodes(node)
    return False
