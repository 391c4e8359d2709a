"""The index's public methods: search, references and name look-up, each for a given tree."""

import re
from collections.abc import Callable
from functools import partial

from stuart.errors import Refused
from stuart.events import Emit, Progress, ignore
from stuart.index import history, passages
from stuart.index.catalog import NAMES, SCHEMA, WORDS, Catalog
from stuart.index.database import BATCH, IndexDatabase, Returned
from stuart.index.graph import Graph, Use
from stuart.index.hits import Hit
from stuart.index.query import read_query
from stuart.index.search import search
from stuart.index.suggestions import imports_for
from stuart.layout import Layout
from stuart.records.tree import Tree, dotted_name
from stuart.store.store import Store

MAX_QUERY = 100_000


class Index:
    """Updates itself from the tree that it is asked about. Use it from one thread at a time."""

    def __init__(self, layout: Layout, store: Store | None = None) -> None:
        self._database = IndexDatabase(layout, (*SCHEMA, *passages.SCHEMA, *history.SCHEMA))
        self._history = history.PastCommits(layout.tree, store)

    def close(self) -> None:
        self._database.close()

    def search(self, tree: Tree, query: str, limit: int = 10, regex: bool = False) -> list[Hit]:
        """The records and text files that best answer a query, or that match a pattern."""
        if len(query) > MAX_QUERY:
            raise Refused(f"The query is over {MAX_QUERY:,} characters. Give a few words of it.")
        if limit < 1 or not (query if regex else query.strip()):
            return []
        limit = min(limit, 1 << 30)
        if not regex:
            request = read_query(query)
            question = partial(search, request, limit, self._history)
            if request.terms and (hits := self._run(tree, question)):
                return hits
            # Punctuation, or part of a word, can only be found letter for letter.
            query = re.escape(request.text)
        from stuart.index.patterns import search_pattern

        return search_pattern(tree, query, limit)

    def uses(self, tree: Tree, name: str) -> list[Use]:
        """What a record uses, proven uses first. A class or module includes its members."""
        target = tree.find(name)
        return self._run(tree, lambda catalog: Graph(catalog).uses(target)) if target else []

    def used_by(self, tree: Tree, name: str) -> list[Use]:
        """The other records that use a record or import a module, proven uses first."""
        target = tree.find(name)
        return self._run(tree, lambda catalog: Graph(catalog).used_by(target)) if target else []

    def resolve(self, tree: Tree, path: str, dotted: str) -> str | None:
        """The record or module that a dotted expression means at a module's top level."""
        return self._run(tree, lambda catalog: Graph(catalog).resolve(path, dotted))

    def sources(self, tree: Tree, path: str, name: str) -> set[str]:
        """The files that define what `name` may mean in the module at `path`, by the same name."""
        return self._run(tree, lambda catalog: Graph(catalog).sources(path, name))

    def attribute_owners(self, tree: Tree, path: str, record: str, word: str) -> set[str]:
        """The classes and modules whose `word` a record reaches; none, unless all are known."""
        return self._run(tree, lambda catalog: Graph(catalog).attribute_owners(path, record, word))

    def mentioning(self, tree: Tree, word: str) -> list[str]:
        """The path of every module whose text may hold an identifier."""
        return self._run(tree, lambda catalog: catalog.mentioning(word))

    def module_paths(self, tree: Tree) -> list[str]:
        """The files that are split into records, known without reading them."""
        return self._run(tree, Catalog.module_paths)

    def named(self, tree: Tree, qualname: str) -> list[str]:
        """The records whose qualname is or ends in `qualname`, and the modules whose name does."""
        rows = self._run(tree, lambda catalog: catalog.by_short_name(qualname.rpartition(".")[2]))
        return [
            tree.name_of(path, record)
            for path, record in rows
            if f".{record.partition('#')[0] or dotted_name(path)}".endswith(f".{qualname}")
        ]

    def names_like(self, tree: Tree, short_name: str) -> list[str]:
        """The records and modules whose last part is spelled most like `short_name`."""
        return self._run(tree, lambda catalog: catalog.names_like(short_name))

    def starting_with(self, tree: Tree, start: str) -> list[str]:
        """Some of the records and modules whose last part starts so."""
        return self._run(tree, lambda catalog: catalog.starting_with(start))

    def imports_for(self, tree: Tree, name: str) -> list[str]:
        """Import lines that would define an undefined name, best first."""
        return self._run(tree, lambda catalog: imports_for(catalog, name))

    def warm(self, tree: Tree, emit: Emit = ignore) -> None:
        """Read every module's references now, so that no later question has to."""
        paths = [path for path in tree.stamps if path.endswith(".py")]
        for start in range(0, len(paths), BATCH):
            emit(Progress("Reading references", start, len(paths)))
            self._run(tree, partial(Catalog.store_facts, paths=paths[start : start + BATCH]))
        for group in (WORDS, NAMES):
            self._run(tree, partial(Catalog.tables, group=group))
        emit(Progress("Reading references", len(paths), len(paths)))

    def _run(self, tree: Tree, question: Callable[[Catalog], Returned]) -> Returned:
        database = self._database
        return database.run(lambda connection: question(Catalog(database, connection, tree)))
