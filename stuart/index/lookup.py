"""Find the record or file that a full, partial or loosely written name stands for."""

from difflib import SequenceMatcher, get_close_matches

from stuart.errors import Refused
from stuart.index.index import Index
from stuart.index.path_roles import path_role
from stuart.layout import RENDERED
from stuart.records.model import File, Module
from stuart.records.signature import shorten
from stuart.records.tree import Target, Tree
from stuart.wording import listed

MAX_NAME = 1000
MAX_CANDIDATES = 6
# A word found in more modules than this is too common to look for in each.
MAX_READ = 40


def locate(tree: Tree, index: Index, name: str) -> Target:
    """What a name stands for. Refuses an ambiguous or unknown one, and lists the nearest names."""
    if len(name) > MAX_NAME and name not in tree:
        raise Refused(f"A name has at most {MAX_NAME:,} characters. Use `search` to find one.")
    # Git prints paths from the project's root.
    if target := tree.find(name) or tree.find(name.removeprefix(f"{RENDERED}/")):
        return target
    tidy = name.strip().strip("`").removesuffix("()").replace("::", ":", 1).replace("::", ".")
    matches = [tidy] if tree.find(tidy) else _matches(tree, index, tidy)
    if len(matches) == 1 and (target := tree.find(matches[0])):
        return target
    shown = shorten(name, 120)
    if matches:
        ranked = sorted(matches, key=lambda match: path_role(_path_of(tree, match)))
        raise Refused(f"`{shown}` is ambiguous. Use one of: {listed(ranked, MAX_CANDIDATES)}.")
    if nearest := _nearest(tree, index, tidy):
        raise Refused(
            f"Nothing is named `{shown}`. Nearest: {', '.join(nearest[:MAX_CANDIDATES])}."
        )
    raise Refused(f"Nothing is named `{shown}`. Use `search` or `tree` to find its name.")


def _matches(tree: Tree, index: Index, name: str) -> list[str]:
    place, colon, local = name.rpartition(":")
    if colon:
        if holder := tree.find(place):
            return _within(tree, index, holder.file, local)
        modules = (tree.find(other) for other in index.named(tree, place))
        files = [module.file for module in modules if module and module.record is None]
        return [found for file in files for found in _within(tree, index, file, local)]
    parts = name.split(".")
    for cut in range(len(parts) - 1, 0, -1):
        path = tree.module_path(".".join(parts[:cut]))
        file = tree.get(path) if path else None
        if file and (found := _within(tree, index, file, ".".join(parts[cut:]))):
            return found
    qualname, numbered, number = name.partition("#")
    suffix = "" if number == "1" else numbered + number
    found = [other for other in index.named(tree, qualname) if _number_of(other) == suffix]
    found = found or [path for path in tree.stamps if path.endswith(f"/{name}")]
    return found or _bound_in_records(tree, index, name)


def _bound_in_records(tree: Tree, index: Index, name: str) -> list[str]:
    """The records that bind `Cart.RATE` or `LIMIT` but have another name themselves."""
    owner, _, last = name.rpartition(".")
    if owner:
        owners = filter(None, map(tree.find, index.named(tree, owner)))
        places = [
            (found.file, f"{found.record.name}.{last}" if found.record else last)
            for found in owners
        ]
    else:
        paths = index.mentioning(tree, last) if last.isidentifier() else []
        places = [(file, last) for file in tree.files(paths if len(paths) <= MAX_READ else [])]
    return sorted({found for place in places for found in _within(tree, index, *place)})


def _within(tree: Tree, index: Index, file: File, local: str) -> list[str]:
    """What a local name means in a module: a record, a method of some class, or a bound name."""
    if not isinstance(file, Module) or not local:
        return []
    if exact := tree.find(f"{file.path}:{local}"):
        return [exact.name]
    if members := [record.name for record in file.records if record.name.endswith(f".{local}")]:
        return [tree.name_of(file.path, member) for member in members]
    # An imported or inherited name is no match, or an edit would change another place.
    binder = tree.find(index.resolve(tree, file.path, local) or "")
    if not (binder and binder.record and binder.path == file.path):
        return []
    owner = local.rpartition(".")[0]
    return [binder.name] if f"{binder.record.name}.".startswith(owner and f"{owner}.") else []


def _nearest(tree: Tree, index: Index, name: str) -> list[str]:
    place, _, local = name.rpartition(":")
    holder = tree.find(place) if place else None
    last = local.partition("#")[0].removesuffix(".py").replace("/", ".").rpartition(".")[2]
    candidates = index.names_like(tree, last) if last else []
    origin = None
    if holder and isinstance(holder.file, Module):
        own = get_close_matches(local, list(holder.file.positions), MAX_CANDIDATES, cutoff=0.5)
        candidates += [tree.name_of(holder.path, similar) for similar in own]
        origin = index.resolve(tree, holder.path, local)
    elif "/" in name or "." in name:
        by_file_name: dict[str, list[str]] = {}
        for path in tree.stamps:
            if not path.endswith(".py"):
                by_file_name.setdefault(path.rpartition("/")[2], []).append(path)
        close = get_close_matches(name.rpartition("/")[2], list(by_file_name), cutoff=0.8)
        candidates += [path for file_name in close for path in by_file_name[file_name]]

    def likeness(candidate: str) -> float:
        tail = candidate if place or "." in name else candidate.replace(":", ".").rpartition(".")[2]
        return SequenceMatcher(None, name, tail).ratio() + (candidate == origin)

    candidates += [origin] if origin else []
    return sorted(dict.fromkeys(candidates), key=likeness, reverse=True)


def _number_of(name: str) -> str:
    _, mark, number = name.rpartition(":")[2].partition("#")
    return mark + number


def _path_of(tree: Tree, name: str) -> str:
    place = name.rpartition(":")[0] or name
    return tree.module_path(place) or place
