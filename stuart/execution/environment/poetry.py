"""Poetry's own tables and lock file as standard requirements, since uv reads neither."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from packaging.markers import Marker
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from stuart.execution.environment.interpreter import canonical, marker_values
from stuart.execution.environment.metadata import table

_TERM = re.compile(r"([\^~<>=!]*)\s*(\d[\w.*+!]*)")


def dependency_tables(document: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Each table of dependencies by its group. The project's own is `main`."""
    poetry = table(document, "tool", "poetry")
    groups = {name: table(poetry, "group", name, "dependencies") for name in table(poetry, "group")}
    found = {"main": table(poetry, "dependencies"), "dev": table(poetry, "dev-dependencies")}
    return {name: entries for name, entries in (found | groups).items() if entries}


def requirements(dependencies: dict[str, Any], lock: dict[str, Any]) -> Iterator[str]:
    """Lines of a requirements file. Optional dependencies come with the project's extras."""
    sources = {canonical(entry["name"]): table(entry, "source") for entry in packages_in(lock)}
    for name, stated in dependencies.items():
        for choice in stated if isinstance(stated, list) else [stated]:
            details = choice if isinstance(choice, dict) else {"version": choice}
            if name != "python" and not details.get("optional"):
                yield _line(name, details, sources.get(canonical(name), {}))


def _line(name: str, details: dict[str, Any], locked: dict[str, Any]) -> str:
    extras = ",".join(map(str, details.get("extras") or ()))
    extras = extras and f"[{extras}]"
    if "path" in details:
        path = f"./{details['path']}{extras}"
        return f"-e {path}" if details.get("develop") else path
    wanted = specifier(str(details.get("version", "*")))
    if "git" in details:
        references = [locked.get("resolved_reference"), *map(details.get, ("rev", "tag", "branch"))]
        wanted = f" @ git+{details['git']}@{next(filter(None, references), 'HEAD')}"
    elif "url" in details:
        wanted = f" @ {details['url']}"
    markers = [f"({details['markers']})"] if "markers" in details else []
    markers += [f"sys_platform == {details['platform']!r}"] if "platform" in details else []
    terms = _TERM.findall(specifier(str(details.get("python", "*"))))
    markers += [f"python_full_version {sign} {version!r}" for sign, version in terms]
    return f"{name}{extras}{wanted}" + (f" ; {' and '.join(markers)}" if markers else "")


def specifier(constraint: str) -> str:
    """A constraint as a standard specifier. Alternatives have none, and allow any version."""
    if "|" in constraint:
        return ""
    return ",".join(_term(sign, version) for sign, version in _TERM.findall(constraint))


def _term(sign: str, version: str) -> str:
    if sign not in ("^", "~"):
        return f"{'==' if sign in ('', '=') else sign}{version}"
    parts = re.split(r"[^\d.]", version)[0].strip(".").split(".")
    leading = next((count for count, part in enumerate(parts, 1) if part != "0"), len(parts))
    return f">={version},=={'.'.join(parts[:leading] if sign == '^' else parts[:2])}.*"


def packages_in(lock: dict[str, Any]) -> list[dict[str, Any]]:
    """The entries of a lock file. Uv's, PDM's and the standard one have the same shape."""
    entries = lock.get("package", lock.get("packages"))
    listed = entries if isinstance(entries, list) else []
    return [entry for entry in listed if isinstance(table(entry).get("name"), str)]


def locked_pins(lock: dict[str, Any], release: str) -> list[str]:
    """One `name==version` for each package. Of several, the newest that suits this Python."""
    choices: dict[str, list[tuple[bool, Version]]] = {}
    for entry in packages_in(lock):
        with suppress(ValueError, KeyError, TypeError):
            if table(entry, "source").get("type", "legacy") == "legacy":
                choice = _suits(entry, release), Version(entry["version"])
                choices.setdefault(canonical(entry["name"]), []).append(choice)
    return [f"{name}=={max(versions)[1]}" for name, versions in choices.items()]


def _suits(entry: dict[str, Any], release: str) -> bool:
    stated = entry.get("markers") or entry.get("marker") or {}
    markers = [stated] if isinstance(stated, str) else stated.values()
    context = marker_values(release)
    with suppress(ValueError):
        pythons = SpecifierSet(specifier(str(entry.get("python-versions", "*"))))
        applies = not markers or any(Marker(marker).evaluate(context) for marker in markers)
        return release in pythons and applies
    return True
