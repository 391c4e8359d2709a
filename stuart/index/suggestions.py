"""Suggest import statements for an undefined name."""

import sys
from collections import Counter
from collections.abc import Iterator

from stuart.analysis.imports import absolute_name
from stuart.analysis.locating import above_root, import_name
from stuart.index.catalog import Catalog
from stuart.index.path_roles import PathRole, path_role

MAX_SUGGESTIONS = 5
# A sample shows how a name is usually imported, and spares reading the whole project.
MAX_MODULES_READ = 20
_COMMON = {
    "abc": "ABC ABCMeta abstractmethod",
    "argparse": "ArgumentParser Namespace",
    "collections": "ChainMap Counter OrderedDict defaultdict deque namedtuple",
    "collections.abc": "AsyncIterable AsyncIterator Awaitable Callable Collection Coroutine "
    "Generator Hashable Iterable Iterator Mapping MutableMapping MutableSequence Sequence",
    "concurrent.futures": "ProcessPoolExecutor ThreadPoolExecutor",
    "contextlib": "ExitStack asynccontextmanager closing contextmanager nullcontext suppress",
    "copy": "deepcopy",
    "dataclasses": "asdict astuple dataclass field fields replace",
    "datetime": "UTC date datetime timedelta timezone",
    "decimal": "Decimal InvalidOperation ROUND_HALF_EVEN ROUND_HALF_UP",
    "enum": "Enum Flag IntEnum IntFlag StrEnum auto",
    "fractions": "Fraction",
    "functools": "cache cached_property lru_cache partial reduce total_ordering wraps",
    "heapq": "heapify heappop heappush",
    "io": "BytesIO StringIO",
    "itertools": "accumulate chain combinations cycle groupby islice pairwise permutations "
    "product zip_longest",
    "math": "ceil floor gcd inf isclose pi sqrt",
    "operator": "attrgetter itemgetter",
    "pathlib": "Path PurePath PurePosixPath",
    "statistics": "mean median stdev",
    "tempfile": "NamedTemporaryFile TemporaryDirectory",
    "textwrap": "dedent indent",
    "threading": "Lock RLock Thread",
    "time": "monotonic perf_counter sleep",
    "types": "MappingProxyType ModuleType SimpleNamespace",
    "typing": "IO TYPE_CHECKING Annotated Any ClassVar Dict Final Generic List Literal NamedTuple "
    "NewType NoReturn Optional ParamSpec Protocol Self Set TextIO Tuple Type TypeAlias TypedDict "
    "TypeVar Union cast overload",
    "unittest": "TestCase mock",
    "unittest.mock": "MagicMock Mock patch",
    "urllib.parse": "quote unquote urlencode urljoin urlparse urlsplit",
    "uuid": "UUID uuid4",
    "zoneinfo": "ZoneInfo",
}


def imports_for(catalog: Catalog, name: str) -> list[str]:
    if not name.isidentifier():
        return []
    definitions = [row for row in catalog.by_short_name(name) if "." not in row[1]]
    definitions.sort(key=lambda row: (path_role(row[0]), not row[1], row[0].count("/")))
    own = {
        _line(module, name if record else "", name): path_role(path)
        for path, record in reversed(definitions)
        if _is_importable(module := import_name(catalog.tree, path))
    }
    existing = Counter(_existing_imports(catalog, name))
    standard = [
        f"from {module} import {name}" for module, names in _COMMON.items() if name in names.split()
    ]
    if name in sys.stdlib_module_names or name == "pytest":
        standard.append(f"import {name}")

    def rank(line: str) -> tuple[bool, int, bool]:
        is_source = own.get(line) is PathRole.SOURCE
        is_shadow = name in sys.stdlib_module_names and line not in standard
        return not (line in existing or line in standard or is_source), -existing[line], is_shadow

    lines = dict.fromkeys([*reversed(own), *sorted(existing), *standard])
    return sorted(lines, key=rank)[:MAX_SUGGESTIONS]


def _existing_imports(catalog: Catalog, name: str) -> Iterator[str]:
    """How modules of the project import the name, with relative imports made absolute."""
    paths = catalog.mentioning(name)
    paths = paths[:: len(paths) // MAX_MODULES_READ + 1]
    catalog.store_facts(paths)
    for path in paths:
        for binding in catalog.facts(path).scopes[""].get(name, ()):
            own = import_name(catalog.tree, path)
            above = above_root(catalog.tree, path) if binding.module.startswith(".") else ""
            module = absolute_name(path, binding.module).removeprefix(above)
            if binding.loads:
                yield f"import {binding.loads}"
            elif _is_importable(module):
                yield _line(module, binding.name, name)
            elif "@" in binding.record and _is_importable(own):
                # Defined under `if` or `try`, so no record has the name.
                yield _line(own, name, name)


def _is_importable(dotted: str) -> bool:
    return all(map(str.isidentifier, dotted.split(".")))


def _line(module: str, taken: str, bound: str) -> str:
    if not taken and module.endswith(f".{bound}"):
        module, _, taken = module.rpartition(".")
    line = f"from {module} import {taken}" if taken else f"import {module}"
    return line if (taken or module) == bound else f"{line} as {bound}"
