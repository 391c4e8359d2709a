"""The statements that leave a module in a move, and the names that they need."""

import ast
from collections.abc import Set

from stuart.analysis.names import (
    annotation_of,
    bound_names,
    doctest_words,
    needed_names,
    statements_in,
)
from stuart.analysis.scopes import Function, Import, annotation_parts
from stuart.edit.rewrite.body import Block, Body
from stuart.edit.rewrite.decorators import curious_decorators
from stuart.edit.rewrite.placing import Placer

ABOUT_THE_MODULE = {"__name__", "__file__", "__package__", "__spec__", "__doc__", "globals"}


class Cargo:
    """The statements of `body` that bind `names`. `others` are those that stay."""

    def __init__(self, body: Body, names: Set[str]) -> None:
        self.body, self.names = body, names
        self.blocks = [block for block in body.blocks if block.binds & names]
        self.others = [block for block in body.blocks if not block.binds & names]
        self._nodes = [node for block in self.blocks for node in block.nodes]
        self._parts = [part for node in self._nodes for part in ast.walk(node)]
        self.binds = bound_names(self._nodes)
        self.reads = needed_names(self._nodes)
        self.in_examples = doctest_words("".join(block.code for block in self.blocks))
        self.annotations = list(filter(None, map(annotation_of, self._parts)))
        self.in_annotations = needed_names(annotation_parts(self.annotations))

    @property
    def shows_annotations(self) -> bool:
        """Whether a decorator or a base class may evaluate the annotations."""
        return any(
            curious_decorators(part)
            or isinstance(part, ast.ClassDef)
            and part.bases
            and any(isinstance(member, ast.AnnAssign) for member in part.body)
            for part in self._parts
        )

    @property
    def at_run_time(self) -> set[str]:
        return needed_names(self._nodes, annotations=False)

    @property
    def urgent(self) -> set[str]:
        """The names that neither an import inside a function nor one for typing can provide."""
        eager = self.shows_annotations and not self.body.lazy_annotations
        return {
            name
            for node in self._nodes
            for name in needed_names([node], at_once=isinstance(node, Function), annotations=eager)
        }

    def is_missed(self, name: str) -> bool:
        """Whether the code or the doctests that stay use a name."""
        rest = self.body.head + "".join(block.code for block in self.others)
        return any(name in block.reads for block in self.others) or name in doctest_words(rest)

    def with_private(self, words: Set[str]) -> "Cargo | None":
        """The cargo with the statements that bind `words`, if those are private and can leave."""
        more = Cargo(self.body, self.names | words)
        imports = [node for node in statements_in(more._nodes) if isinstance(node, Import)]
        imported = bound_names(imports) - more.names
        if siblings := more.binds - more.names - imported:
            return self.with_private(words | siblings)
        is_private = all(word.startswith("_") and not word.endswith("__") for word in words)
        is_whole = words <= more.binds and not any(map(more.is_missed, imported))
        is_tied = any(one.reads & ABOUT_THE_MODULE for one in more.blocks if one in self.others)
        return more if is_private and is_whole and not (is_tied or more._jumps_ahead()) else None

    def _jumps_ahead(self) -> bool:
        """Whether it computes from a value that a statement which stays may have filled first."""
        defaults = {
            default
            for part in self._parts
            if isinstance(part, ast.arguments)
            for default in [*part.defaults, *part.kw_defaults]
            if isinstance(default, ast.Name)
        }
        placer = Placer(self.body)
        for block in self.blocks:
            parts = (part for node in block.nodes for part in ast.walk(node))
            loaded = {one.id for one in parts if isinstance(one, ast.Name) and one not in defaults}
            computed = (placer.reaches(block) - (block.reads - loaded)) & self.names
            above = self.body.blocks[: self.body.blocks.index(block)]
            fillers = [one for one in above if one in self.others and _may_fill(one)]
            if any(computed & placer.reaches(one) for one in fillers):
                return True
        return False


def _may_fill(block: Block) -> bool:
    return not isinstance(block.node, Function) or bool(curious_decorators(block.node))
