"""Where a person would put a new definition: beside the code that it belongs with."""

import re
from collections.abc import Sequence

from stuart.edit.rewrite.body import Block, Body
from stuart.records.sequences import shared_start

_CONSTRUCTORS = ("__new__", "__init__")
_WORD = re.compile(r"[A-Z]?[a-z0-9]+|[A-Z]+(?![a-z])")


def natural_place(body: Body, new: Sequence[Block]) -> int | None:
    """The index for these new definitions, which stay together. None if it is the end."""
    definitions = [block for block in body.blocks if block.is_definition]
    if not (definitions and new):
        return None
    if body.owner and new[0].name in _CONSTRUCTORS:
        later = (block for block in definitions if block.name != _CONSTRUCTORS[0])
        return next(map(body.blocks.index, later), None)
    for block in new:
        user = next((other for other in definitions if _uses(body, other, block.name)), None)
        if user and block.name.startswith("_"):
            return body.blocks.index(user) + (1 if body.owner else 0)
        if sibling := _last_namesake(definitions, block):
            return body.blocks.index(sibling) + 1
    return body.blocks.index(definitions[-1]) if definitions[-1].name == "main" else None


def _uses(body: Body, block: Block, name: str) -> bool:
    return bool(re.search(rf"\.{name}\b", block.code)) if body.owner else name in block.reads


def _last_namesake(definitions: Sequence[Block], new: Block) -> Block | None:
    """The last of those whose names start with the most of its words, beyond what all share."""
    words = _words(new)
    shared = [len(shared_start(words, _words(block))) for block in definitions]
    least = 2 if words[:1] in (["test"], ["get"], ["is"]) else 1
    if max(shared) < least:
        return None
    return definitions[-1 - shared[::-1].index(max(shared))]


def _words(block: Block) -> list[str]:
    return [word.lower() for word in _WORD.findall(block.name)]
