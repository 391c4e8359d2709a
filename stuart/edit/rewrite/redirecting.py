"""Point import statements somewhere else, where they stand."""

import re
from collections.abc import Iterable, Iterator

from stuart.analysis.imports import Imported, ImportSite, relative_name
from stuart.edit.rewrite.lists import without_items
from stuart.edit.rewrite.text import SourceText, Splice
from stuart.records.lines import usual_line_end

_ORIGIN = re.compile(r"from\s*(\.[. ]*[\w.]*?|[\w.]+)\s*\bimport\b")


def with_origin(source: SourceText, site: ImportSite, origin: str) -> list[Splice]:
    """Splices that change what stands between `from` and `import`."""
    found = _ORIGIN.match(source.text, source.start(site.node))
    return (
        [Splice(found.start(1), found.start(1) + len(found[1].rstrip()), origin)] if found else []
    )


def rerooted(source: SourceText, sites: Iterable[ImportSite], path: str) -> Iterator[Splice]:
    """Splices that make relative imports mean the same from the file at `path`."""
    for site in sites:
        if site.imported.relative:
            yield from with_origin(source, site, relative_name(path, site.imported.origin))


def redirected(source: SourceText, path: str, site: ImportSite, wanted: Imported) -> list[Splice]:
    """Splices that import `wanted` in place of one name."""
    node, alias = site.node, site.alias
    if wanted.origin == site.imported.origin:
        return [Splice(source.start(alias), source.end(alias), wanted.item)]
    statement = wanted.statement(path)
    if len(node.names) == 1:
        return [Splice(source.start(node), source.end(node), statement)]
    margin, start = source.before(node), source.start(node)
    joint = "; " if margin.strip() else usual_line_end(source.text) + margin
    return [Splice(start, start, statement + joint), *without_items(source, node.names, [alias])]
