"""Which package gives a module or a pytest feature, and where a project asks for it."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from posixpath import basename
from typing import Any, NamedTuple

from stuart.execution.environment.interpreter import canonical
from stuart.records.tree import Tree

_PACKAGE_OF_MODULE = {
    "attr": "attrs",
    "bs4": "beautifulsoup4",
    "Crypto": "pycryptodome",
    "cv2": "opencv-python",
    "dateutil": "python-dateutil",
    "decouple": "python-decouple",
    "dotenv": "python-dotenv",
    "environ": "django-environ",
    "factory": "factory-boy",
    "git": "gitpython",
    "jose": "python-jose",
    "jwt": "pyjwt",
    "multipart": "python-multipart",
    "MySQLdb": "mysqlclient",
    "OpenSSL": "pyopenssl",
    "PIL": "pillow",
    "pkg_resources": "setuptools",
    "psycopg2": "psycopg2-binary",
    "rest_framework": "djangorestframework",
    "sklearn": "scikit-learn",
    "xdist": "pytest-xdist",
    "yaml": "pyyaml",
}
# The fixtures, options, settings and marks that each plugin adds.
_PLUGINS = {
    "pytest-aiohttp": r"aiohttp_(client|server)",
    "pytest-asyncio": r"async|(--)?asyncio.*|event_loop|unused_tcp_port",
    "pytest-benchmark": r"(--)?benchmark.*",
    "pytest-cov": r"--(no-)?cov(-.*)?",
    "pytest-django": r"--ds|--(reuse|create)-db|--no-?migrations|DJANGO_SETTINGS_MODULE|django_.*"
    r"|admin_(client|user)|rf|transactional_db",
    "pytest-env": r"env",
    "pytest-freezer": r"freezer",
    "pytest-httpserver": r"httpserver",
    "pytest-httpx": r"httpx_mock",
    "pytest-mock": r"(\w+_)?mocker",
    "pytest-qt": r"qtbot",
    "pytest-randomly": r"--randomly-.*",
    "pytest-rerunfailures": r"--reruns.*|flaky",
    "pytest-socket": r"--(dis|en)able-socket",
    "pytest-subtests": r"subtests",
    "pytest-timeout": r"(--)?timeout",
    "pytest-xdist": r"-n(\d+|auto)?|--numprocesses|--dist|worker_id",
    "anyio": r"anyio(_backend)?",
    "pyfakefs": r"fs",
    "requests-mock": r"requests_mock",
    "syrupy": r"snapshot",
}
_REQUIRED_NAME = re.compile(r"^\s*([A-Za-z0-9][\w.-]*)", re.MULTILINE)
_AFFIXES = re.compile(r"^(?:python-|py-?|django-)|-(?:python|py|binary)$")


class Offer(NamedTuple):
    """A package that the project names. `option` is what `stuart install` needs to bring it."""

    package: str
    option: tuple[str, ...] = ()


def plugin_for(use: str) -> str | None:
    return next((name for name, uses in _PLUGINS.items() if re.fullmatch(uses, use)), None)


def known_package(module: str) -> str | None:
    return _PACKAGE_OF_MODULE.get(module)


def offer_of(offers: list[Offer], name: str) -> Offer | None:
    """The first offer of the package with this name, or else with one like it."""
    wanted = canonical(name.partition("[")[0])
    exact = [offer for offer in offers if offer.package == wanted]
    stem = _AFFIXES.sub("", wanted)
    alike = [offer for offer in offers if _AFFIXES.sub("", offer.package) == stem]
    return next(iter(exact + alike), None)


def offers_in(tree: Tree) -> list[Offer]:
    """Main dependencies first, then those of extras and groups."""
    paths = [path for path in tree.stamps if basename(path) == "pyproject.toml"]
    offers: list[Offer] = []
    for file in sorted(tree.files(paths), key=lambda file: (file.path.count("/"), file.path)):
        # Fixtures have such files too, and some are malformed on purpose.
        if not re.search(r"(^|/)(tests?|examples?|docs)/", file.path):
            with suppress(tomllib.TOMLDecodeError, AttributeError, TypeError):
                offers += _offers(tomllib.loads(file.text or ""))
    if listed := tree.get("requirements.txt"):
        offers += map(Offer, _names([listed.text]))
    return sorted(offers, key=lambda offer: bool(offer.option))


def _offers(document: dict[str, Any]) -> Iterator[Offer]:
    project, poetry = document.get("project", {}), document.get("tool", {}).get("poetry", {})
    extras = project.get("optional-dependencies", {}) | poetry.get("extras", {})
    groups = {
        name: group.get("dependencies", ()) for name, group in poetry.get("group", {}).items()
    }
    groups |= document.get("dependency-groups", {})
    optional = {name for listed in poetry.get("extras", {}).values() for name in listed}
    main = [*project.get("dependencies", ()), *poetry.get("dependencies", {}).keys() - optional]
    yield from map(Offer, _names(main))
    for option, lists in (("--group", groups), ("--extra", extras)):
        # The list that is meant for tests, or else the one that brings least with it.
        for name in sorted(lists, key=lambda name: ("test" not in name, len(lists[name]))):
            yield from (Offer(package, (option, name)) for package in _names(lists[name]))


def _names(requirements: list[Any]) -> list[str]:
    text = "\n".join(line for line in requirements if isinstance(line, str))
    return [canonical(name) for name in _REQUIRED_NAME.findall(text)]
