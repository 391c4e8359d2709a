"""The user's own settings for package indexes, as a build without a home folder needs them."""

import configparser
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import tomlkit

from stuart.errors import StuartError
from stuart.layout import read_toml

ALLOW_LOGINS = "If you trust the project, run `stuart config --local index_logins true`."
_UV_INDEXES = re.compile(r"UV_(DEFAULT_INDEX|(EXTRA_)?INDEX(_URL)?|FIND_LINKS)")
_PASSED = re.compile(
    rf"{_UV_INDEXES.pattern}|UV_INDEX_\w+|UV_(OFFLINE|NO_INDEX|HTTP_\w+|NATIVE_TLS|SYSTEM_CERTS)"
    r"|UV_(EXCLUDE_NEWER|INSECURE_HOST|TORCH_BACKEND|PRERELEASE)|(?i:(https?|all|no)_proxy)"
    r"|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|GIT_SSL_CAINFO"
    r"|CC|CXX|(C|CPP|CXX|LD)FLAGS|PKG_CONFIG_PATH"
)
_INDEX_KEYS = {"index", "index-url", "extra-index-url", "find-links", "no-index"}
_LOGIN = re.compile(r"://[^/\s\"]*@")
_LINK_BESIDE = re.compile(r"""href=["']\.\./\.\./(\w[\w.-]*)/""")
_LOCAL_PATH = re.compile(r"(?:^|file://|(?<=[\s,=]))(/[^\s,]*)")


@dataclass(frozen=True)
class IndexSettings:
    """`config` is a `uv.toml`, and `paths` are the wheels and certificates that they name."""

    config: str
    variables: dict[str, str]
    paths: list[Path]


def index_settings(*, logins: bool, online: bool) -> IndexSettings:
    """Uv's settings, or where uv has no index of its own, pip's. A login needs consent."""
    config = _uv_config()
    variables = {name: value for name, value in os.environ.items() if _PASSED.fullmatch(name)}
    stated = config.keys() | config.get("pip", {}).keys()
    if stated.isdisjoint(_INDEX_KEYS) and not any(map(_UV_INDEXES.fullmatch, variables)):
        pip = _pip_config()
        config["pip"] = _as_uv_table(pip) | config.get("pip", {})
        variables = {"SSL_CERT_FILE": pip["cert"]} | variables if "cert" in pip else variables
    for key in ("cache-dir", "required-version"):
        config.pop(key, None)
    text = tomlkit.dumps(config)
    passwords = [name for name in variables if name.endswith("_PASSWORD")]
    if online and not logins and _LOGIN.search(" ".join([text, *variables.values()])):
        # Without the login, a private name could be looked for on a public index.
        raise StuartError(
            "Your package index or proxy has a login, which the project's build could read.",
            ALLOW_LOGINS,
        )
    if not (online and logins):
        text = _LOGIN.sub("://", text)
        kept = variables.keys() - passwords
        variables = {name: _LOGIN.sub("://", variables[name]) for name in kept}
    elif (netrc := Path(os.environ.get("NETRC") or Path.home() / ".netrc")).is_file():
        variables["NETRC"] = str(netrc)
    values = [
        *_strings(config),
        *(value for name, value in variables.items() if "FLAGS" not in name),
    ]
    paths = [path for value in values for path in _local_paths(value)]
    return IndexSettings(text, variables, [*paths, *filter(None, map(_files_beside, paths))])


def _config_home() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def _uv_config() -> dict[str, Any]:
    if named := os.environ.get("UV_CONFIG_FILE"):
        return read_toml(Path(named))
    if os.environ.get("UV_NO_CONFIG"):
        return {}
    return read_toml(Path("/etc/uv/uv.toml")) | read_toml(_config_home() / "uv/uv.toml")


def _pip_config() -> dict[str, str]:
    named = os.environ.get("PIP_CONFIG_FILE", "")
    folders = [Path("/etc/xdg/pip"), Path("/etc"), Path.home() / ".pip", _config_home() / "pip"]
    parser = configparser.RawConfigParser(strict=False)
    if named != os.devnull:
        with suppress(configparser.Error, UnicodeDecodeError):
            parser.read([*(folder / "pip.conf" for folder in folders), Path(named)])
    stated = [
        item for name in ("global", "install") if name in parser for item in parser.items(name)
    ]
    stated += [(name[4:], value) for name, value in os.environ.items() if name.startswith("PIP_")]
    return {key.lower().replace("_", "-"): value for key, value in stated if value}


def _as_uv_table(pip: dict[str, str]) -> dict[str, Any]:
    table: dict[str, Any] = {"index-url": pip["index-url"]} if "index-url" in pip else {}
    for key in ("extra-index-url", "find-links"):
        # Pip passes over a folder that is not there, and uv would stop.
        places = [word for word in pip.get(key, "").split() if "http" in word or _local_paths(word)]
        table |= {key: places} if places else {}
    if "extra-index-url" in table:
        table["index-strategy"] = "unsafe-best-match"
    if pip.get("no-index", "").lower() in ("1", "true", "yes", "on"):
        table["no-index"] = True
    return table


def _local_paths(value: str) -> list[Path]:
    whole = [value] if value.startswith("/") else []
    paths = (Path(unquote(path)) for path in [*whole, *_LOCAL_PATH.findall(value)])
    return [path for path in paths if len(path.parts) > 2 and os.path.exists(path)]


def _files_beside(index: Path) -> Path | None:
    """The folder that a local index's pages link to, as a mirror's `simple` does to `packages`."""
    with suppress(OSError):
        page = next(index.glob("*/index.html"), None)
        if found := page and _LINK_BESIDE.search(page.read_text(errors="replace")):
            return index.parent / found[1]
    return None


def _strings(value: object) -> list[str]:
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return [text for item in items for text in _strings(item)]
    return [value] if isinstance(value, str) else []
