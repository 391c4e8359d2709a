"""Where a new statement goes, so that the module still imports and runs."""

import ast
import builtins
from collections import defaultdict
from collections.abc import Iterable

from stuart.records.rewrite.body import Block, Body
from stuart.records.rewrite.names import (
    Function,
    Import,
    in_scope,
    is_docstring,
    is_main_guard,
    needed_names,
)


class Placer:
    """Adds blocks to a body, each after what it needs and before what needs it."""

    def __init__(self, body: Body) -> None:
        self._body = body
        self._at_once: dict[Block, set[str]] = {}
        self._when_run: dict[Block, set[str]] = {}
        self._providers: dict[str, list[Block]] = defaultdict(list)
        for block in body.blocks:
            self._note(block)

    def add(self, block: Block, wanted: int | None = None, earliest: int = 0) -> None:
        """Insert a block at `wanted`, or where its kind goes, as far as its needs allow."""
        blocks = self._body.blocks
        self._note(block)
        index = max(self._usual_place(block) if wanted is None else wanted, earliest)
        index = max(index, self._after(self._needs_when_run(block)))
        if not self._body.owner:
            index = min(index, max(self._end(), self._after(self.needs(block))))
        new_names = {name for name in block.binds if len(self._providers[name]) == 1}
        for at, other in enumerate(blocks[:index]):
            if new_names & self.needs(other):
                index = at
                break
            if new_names & self._needs_when_run(other) and at >= self._after(self.needs(block)):
                index = at
                break
        self._body.insert(index, block)

    def settle(self, changed: Iterable[Block]) -> None:
        """Move up whatever a changed block needs at once and is defined only below it."""
        blocks = self._body.blocks
        pending, moved = list(changed), set()
        while pending:
            block = pending.pop()
            for name in sorted(self.needs(block) - block.binds - vars(builtins).keys()):
                providers = [one for one in self._providers.get(name, ()) if one in blocks]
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

    def _may_move(self, provider: Block, user: Block) -> bool:
        # In a class, a name that is defined further down means the module's name above it.
        return not self._body.owner and not self.needs(provider) & user.binds

    def _note(self, block: Block) -> None:
        for name in block.binds:
            self._providers[name].append(block)

    def _needs_when_run(self, block: Block) -> set[str]:
        """As `needs`, with all that the functions it may call read in their turn."""
        if self._body.owner or not _calls(block):
            return self.needs(block)
        if block not in self._when_run:
            names, pending = set(self.needs(block)), list(self.needs(block))
            while pending:
                for provider in self._providers.get(pending.pop(), ()):
                    fresh = provider.reads - names
                    names |= fresh
                    pending += fresh
            self._when_run[block] = names
        return self._when_run[block]

    def _after(self, names: set[str]) -> int:
        blocks = self._body.blocks
        return max((at + 1 for at, one in enumerate(blocks) if one.binds & names), default=0)

    def _end(self) -> int:
        blocks = self._body.blocks
        return next((at for at, one in enumerate(blocks) if is_main_guard(one.node)), len(blocks))

    def _usual_place(self, block: Block) -> int:
        blocks = self._body.blocks[: self._end()]
        opening = next((at for at, one in enumerate(blocks) if one.is_definition), len(blocks))
        if is_docstring(block.node) and self._body.owner:
            return 0
        if block.is_definition or is_main_guard(block.node):
            return len(blocks)
        if any(isinstance(node, Import) for node in in_scope(block.nodes)):
            return max((at + 1 for at in range(opening) if blocks[at].is_import), default=0)
        # What is computed from the module's own names may depend on all that fills them.
        own = self.needs(block) & {
            name for one in blocks if not one.is_import for name in one.binds
        }
        is_computed = own and _calls(block) and not self._body.owner
        return len(blocks) if block.name.startswith("@") or is_computed else opening


def _calls(block: Block) -> bool:
    """Whether defining a block may run other code: a call, a decorator or a base class's hook."""
    pending: list[ast.AST] = [*block.nodes]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Call) or any(
            getattr(node, f, 0) for f in ("decorator_list", "bases")
        ):
            return True
        pending += [node.args] if isinstance(node, Function) else ast.iter_child_nodes(node)
    return False
