"""Which paths a tree may hold."""

import re
from collections.abc import Iterable

from stuart.layout import DATABASE, SETTINGS, STATE

MAX_FILES = 200_000
MAX_FILE_BYTES = 50 << 20
MAX_DEPTH = 64
MAX_NAME_BYTES = 255

_OWN_FILES = {DATABASE, f"{DATABASE}-journal", f"{DATABASE}-wal", SETTINGS}
_SECRET_NAME = re.compile(
    r"\.env(\.(?!example$|sample$|template$|dist$).+)?|\.envrc|\.netrc|\.pypirc|\.git-credentials"
    r"|id_(rsa|dsa|ecdsa|ed25519)(_sk)?|.+\.(p12|pfx)|\.pgpass"
    r"|(?!(example|sample|template)\.).+\.env"
)
_PRIVATE_KEY = re.compile(
    rb"^-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----\r?$"
    # Inside YAML or a JSON string, as in a cloud account's key file.
    rb"|PRIVATE KEY-----(\\[rn]|\s){1,200}[A-Za-z0-9+/]{40}",
    re.MULTILINE,
)


def path_problem(path: str) -> str | None:
    """Why a path cannot be in a tree, or None if it can."""
    parts = path.split("/")
    if "" in parts or "." in parts or ".." in parts or "\0" in path:
        return "it is not a plain path from the tree's root"
    lowered = path.lower()
    if lowered in _OWN_FILES or not {".git", STATE}.isdisjoint(lowered.split("/")):
        return "it belongs to git or to Stuart"
    if len(parts) > MAX_DEPTH:
        return f"it is nested more than {MAX_DEPTH} folders deep"
    try:
        longest = max(map(len, path.encode().split(b"/")))
    except UnicodeEncodeError:
        return "its name is not valid UTF-8"
    return f"a name in it is over {MAX_NAME_BYTES} bytes" if longest > MAX_NAME_BYTES else None


def folders_of(paths: Iterable[str]) -> set[str]:
    """Every folder above any of the paths, but for the root."""
    found: set[str] = set()
    for path in paths:
        while (path := path.rpartition("/")[0]) and path not in found:
            found.add(path)
    return found


def is_secret(path: str, data: bytes = b"") -> bool:
    """Whether a file holds credentials, which never enter the database or a prompt."""
    if _SECRET_NAME.fullmatch(path.rpartition("/")[2]):
        return True
    return not path.endswith(".py") and b"PRIVATE KEY" in data and bool(_PRIVATE_KEY.search(data))
