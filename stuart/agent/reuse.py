"""Existing helpers that may already do what a coder is about to write."""

import re
from collections.abc import Iterator
from itertools import islice, zip_longest

from stuart.agent.packing import Packer, described
from stuart.records.model import Kind

_BEFORE_DEFINITION = re.compile(r"^(?=[ \t]*(?:async )?(?:def|class) \w)", re.MULTILINE)
_MOST_QUERIES, _HITS_EACH, _KEPT_EACH = 8, 12, 3


def helpers_like(packer: Packer, interface: str, task: str, shown: set[str]) -> Iterator[str]:
    """A line for each, taking turns between the stubs of the interface and the task."""
    queries = [*_BEFORE_DEFINITION.split(interface)[1:][:_MOST_QUERIES], task]
    found = (islice(_matches(packer, query[:1000], shown), _KEPT_EACH) for query in queries)
    lines = dict.fromkeys(line for turn in zip_longest(*found) for line in turn if line)
    return (line for line in lines if line.partition(" ")[0] not in packer.known)


def _matches(packer: Packer, query: str, shown: set[str]) -> Iterator[str]:
    for hit in packer.index.search(packer.tree, query, _HITS_EACH):
        if hit.kind is not Kind.FUNCTION or packer.hides(hit.path):
            continue
        if shown.isdisjoint((hit.name, hit.name.partition(":")[0])):
            target = packer.tree.find(hit.name)
            if target and target.record and not target.record.depth:
                yield f"{hit.name}  {described(target.record)}"
