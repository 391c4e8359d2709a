"""Reads from a test's outcome what it lacked: a package, a variable, a port and so on."""

import re
import sys
from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from stuart.gate.pytest.outcomes import Outcome
from stuart.gate.sight.packages import plugin_for


class Lack(Enum):
    MODULE = auto()
    DISTRIBUTION = auto()
    VARIABLE = auto()
    SETTINGS_FIELD = auto()
    PORT = auto()
    SOME_PORT = auto()
    DATABASE_SOCKET = auto()
    DOCKER = auto()
    NETWORK = auto()
    PROGRAM = auto()
    FILE = auto()
    STATIC_FILES = auto()
    REPOSITORY = auto()
    WORKING_PLUGIN = auto()
    UNKNOWN = auto()


class Need(NamedTuple):
    """`owner` is the settings class whose fields are named, or the use of a distribution."""

    lack: Lack
    names: tuple[str, ...] = ()
    owner: str = ""


_FRAME = re.compile(r'^(?:  File ".*|\S+:\d+: in .*)\n(?:    .*\n)*', re.MULTILINE)
_MARGIN = re.compile(r"^(?:E {3}|INTERNALERROR> | +\| )", re.MULTILINE)
_ASSERTION = re.compile(r"assert |AssertionError|Failed: DID NOT")
_COMPARISON = re.compile(r"assert |AssertionError: (?:assert |.* (?:!=|==|not found in) )")

_MODULE = re.compile(r"(?:No module named|could not import|Error importing plugin) ['\"]?([\w.]+)")
_METADATA = re.compile(
    r"metadata was found for ([\w.-]+)|The '([\w.-]+)[^']*' distribution was not found"
    r"|Missing required plugins: ([\w.-]+)"
)
_ADVISED = re.compile(r"(?:ImportError|RuntimeError): (?s:.*?)pip install [`'\"]?(\w[\w.\[\]-]*)")
_UNFIT_PLUGIN = re.compile(r"PluginValidationError: Plugin '([\w.-]+)'")
_PLUGIN_USE = re.compile(
    r"fixture '(\w+)' not found|unrecognized arguments: (.*)|Unknown config option: (\w+)"
    r"|'(\w+)' not found in `markers`|Unknown pytest\.mark\.(\w+)"
    r"|(async) def function|requested an (async) fixture"
)

_NAME = r"[`'\"$]*\b([A-Z][A-Z0-9_]{2,})\b[`'\"]?"
_COMPOUND_NAME = r"[`'\"$]*\b([A-Z][A-Z0-9]*_[A-Z0-9_]+)\b[`'\"]?"
_ENVIRONMENT = r"(?i:env(?:ironment)?[ -]?var(?:iable)?s?)"
_UNSET = r"(?:is |are |was )?(?:not (?:set|defined|configured)|unset|must be (?:set|defined))"
_WANTED = r"(?i:set|missing|needs?|requires?|required|define|provide|no|without)"
_VARIABLE = re.compile(
    rf"{_NAME} not found\. Declare it as envvar|{_NAME} (?:{_ENVIRONMENT} )?{_UNSET}"
    rf"|\b{_WANTED} (?:the |an? |required )?(?:{_NAME} {_ENVIRONMENT}|{_ENVIRONMENT}:? {_NAME})"
    rf"|{_ENVIRONMENT} {_NAME} (?:is )?(?:required|missing|not found)"
    rf"|{_NAME} {_ENVIRONMENT} (?:is )?(?:required|missing|not found)"
)
_VARIABLE_IN_SKIP = re.compile(
    rf"\b{_WANTED} {_COMPOUND_NAME}|{_COMPOUND_NAME} (?:is )?(?:required|missing)"
)
_ENVIRON_LOOKUP = re.compile(
    r"(?:<frozen os>|/os\.py)\W+(?:line )?\d+\W+in __getitem__\n(?:    .*\n)*KeyError: '(\w+)'"
)
_SETTINGS_LIBRARY = re.compile(r"pydantic_settings/|pydantic/(?:v1/)?env_settings")
_SETTINGS_CLASS = re.compile(r"validation errors? for (\w+)")
_REQUIRED_FIELD = re.compile(r"^(\w[\w.]*)\n +[Ff]ield required", re.MULTILINE)

_UNREACHABLE = re.compile(
    r"Connection refused|Connect call failed|Errno (?:111|99|101|113|-2|-3)\]|Error \S+ connecting"
    r"|Network is unreachable|name resolution|Name or service not known|nodename nor servname"
    r"|connection attempts failed|Can't connect to|could not translate host|failed to resolve"
    r"|Could not resolve host",
    re.IGNORECASE,
)
_ADDRESSES = [
    re.compile(pattern)
    for pattern in (
        r'server at "([^"]+)"(?: \(\S+\))?, port (\d+)',
        r"host='([^']+)', port=(\d+)",
        r"connecting to (\S+):(\d+)",
        r"Connect call failed \('([^']+)', (\d+)",
        r"The last connection was to (\S+):(\d+)",
        r"""(?:translate host name|resolve host:?) ["']?([\w.-]+)()""",
        r"MySQL server on '([^':]+):?(\d*)",
        r"([\w.-]+):(\d+): \[Errno",
    )
]
_LOOPBACK = re.compile(r"localhost|127\.[\d.]+|::1?|0\.0\.0\.0|.*\.localhost")
_MYSQL_PORT = "3306"
_DATABASE_SOCKET = re.compile(r'socket "[^"]*\.s\.PGSQL\.(\d+)"')
_DOCKER = re.compile(r"DockerException|connect to the Docker daemon")

_NO_FILE = re.compile(r"FileNotFoundError: \[Errno 2\] [^:]*: (?:\w*Path\()?'([^']+)'")
_SPAWNING = re.compile(r"in _execute_child\n(?:    .*\n)*FileNotFoundError")
_NO_PROGRAM = re.compile(r"sh: (?:line )?(?:\d+: )?([\w.+-]+): (?:command )?not found")
_TEMPORARY = re.compile(r"/sandbox/tmp/|/pytest-of-|/tmp\w{8}\b|/stuart-\w{8}/")
_NO_REPOSITORY = re.compile(r"not a git repo|InvalidGitRepositoryError", re.IGNORECASE)

_OTHER_PLATFORM = re.compile(
    r"\b(?:windows|win32|linux|mac ?os\w*|os ?x|darwin|posix|unix|\w*bsd|cygwin|pypy|cpython"
    r"|platform|python ?[<>=]*\s?\d|py ?[23]\d*|3\.\d+)\b",
    re.IGNORECASE,
)
_SUBJECT = r"[`'\"]?(?P<name>[A-Za-z_][\w.+-]*?)[`'\"]?"
_KIND = r"(?: (?P<kind>package|module|library|extension|executable|binary|command|program))?"
_SKIPPED_FOR = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?:^|[:,] |\bthe ){_SUBJECT}{_KIND} (?:is |was )?"
        r"(?:not (?:installed|available|found|importable|on PATH|in PATH)|unavailable|missing"
        r"|required|must be installed)\b",
        rf"\b(?:requires?|needs?|missing) (?:the )?{_SUBJECT}{_KIND}"
        r"(?:[<>=]=?[\d.]+)?(?: to (?:be installed|run)| installed)?\.?$",
    )
]
_SKIPPED_OFFLINE = re.compile(
    r"\b(?:no|needs?|requires?|without) (?:an? |the )?(?:network|internet)"
    r"|(?:network|internet)(?: \w+)? (?:is )?(?:not available|unavailable|required|unreachable)",
    re.IGNORECASE,
)
_SKIPPED_FOR_SERVER = re.compile(r"(localhost|127\.0\.0\.1):(\d+)|\bport ()(\d+)")
_SKIPPED_FOR_FILE = re.compile(r"[\w.-]*(?:/[\w.-]+)+")
_IS_ABSENT = re.compile(r"not (?:found|exist|checked out|running|reachable|available)|missing|no ")
_PROGRAM_KINDS = ("executable", "binary", "command", "program")
_PROGRAMS = "git hg svn node npm gcc make cargo java ffmpeg pandoc dot less bash zsh fish curl gpg"
_NOT_PACKAGES = re.compile(
    r"root|admin|sudo|tty|display|gpu|cuda|ipv6|symlinks?|fork|threads|support|feature|data|it"
    r"|tests?|work|review|updates?|rewrite|investigation|attention|fix(?:es)?|\w+ing|\w+ation"
)
# In the standard library of a Python newer than Stuart's may be.
_NEWER_LIBRARY = ("annotationlib", "compression", "_interpreters", "_testcapi", "test")


def need_of(outcome: Outcome) -> Need | None:
    """What a failed or skipped test lacked. None for an honest failure or a deliberate skip."""
    if outcome.status == "skipped":
        return _skipped_for(outcome.message.removeprefix("Skipped: "))
    if not outcome.failed:
        return None
    if _ASSERTION.match(outcome.message):
        is_worded = not _COMPARISON.match(outcome.message)
        return _variable(outcome.message.partition("\n")[0], "") if is_worded else None
    traceback = _MARGIN.sub("", f"{outcome.traceback}\n")
    # What is left is every exception in the chain, with none of the source that frames quote.
    said = f"{outcome.message}\n{_FRAME.sub('', traceback)}"
    return next(filter(None, (read(said, traceback) for read in _READERS)), None)


def _plugin(said: str, traceback: str) -> Need | None:
    if unfit := _UNFIT_PLUGIN.search(said):
        return Need(Lack.WORKING_PLUGIN, (unfit[1],))
    for found in _PLUGIN_USE.finditer(said):
        for use in _first_group(found).split():
            if plugin := plugin_for(use := use.partition("=")[0]):
                return Need(Lack.DISTRIBUTION, (plugin,), use)
    return None


def _package(said: str, traceback: str) -> Need | None:
    if found := _METADATA.search(said):
        return Need(Lack.DISTRIBUTION, (_first_group(found),))
    # Of the modules that were tried in turn, the first is the one preferred.
    modules = [name for name in _MODULE.findall(said) if not _is_standard(name)]
    if modules:
        return Need(Lack.MODULE, (modules[0],))
    found = _ADVISED.search(said)
    return Need(Lack.DISTRIBUTION, (found[1].rstrip("."),)) if found else None


def _variable(said: str, traceback: str) -> Need | None:
    owner, fields = _SETTINGS_CLASS.search(said), _REQUIRED_FIELD.findall(said)
    if owner and fields and _SETTINGS_LIBRARY.search(traceback):
        return Need(Lack.SETTINGS_FIELD, tuple(dict.fromkeys(fields)), owner[1])
    names = [*_ENVIRON_LOOKUP.findall(traceback), *map(_first_group, _VARIABLE.finditer(said))]
    return Need(Lack.VARIABLE, tuple(dict.fromkeys(names))) if names else None


def _server(said: str, traceback: str) -> Need | None:
    if _DOCKER.search(said):
        return Need(Lack.DOCKER)
    if found := _DATABASE_SOCKET.search(said):
        return Need(Lack.DATABASE_SOCKET, (found[1],))
    if not _UNREACHABLE.search(said):
        return None
    found = next(filter(None, (pattern.search(said) for pattern in _ADDRESSES)), None)
    if found and _LOOPBACK.fullmatch(found[1]):
        return Need(Lack.PORT, (found[2] or _MYSQL_PORT,))
    # With the network off, only this machine can refuse.
    if not found and "Connection refused" in said:
        return Need(Lack.SOME_PORT)
    return Need(Lack.NETWORK, (found[1],) if found else ())


def _on_disk(said: str, traceback: str) -> Need | None:
    if "Missing staticfiles manifest entry" in said:
        return Need(Lack.STATIC_FILES)
    if _NO_REPOSITORY.search(said):
        return Need(Lack.REPOSITORY)
    if found := _NO_PROGRAM.search(said):
        return Need(Lack.PROGRAM, (found[1],))
    found = _NO_FILE.search(said)
    if not found or _TEMPORARY.search(found[1]):
        return None
    is_program = _SPAWNING.search(traceback) and "/" not in found[1]
    return Need(Lack.PROGRAM if is_program else Lack.FILE, (found[1],))


_READERS: tuple[Callable[[str, str], Need | None], ...] = (
    _plugin,
    _variable,
    _server,
    _package,
    _on_disk,
)


def _skipped_for(reason: str) -> Need | None:
    if need := _plugin(reason, "") or _package(reason, "") or _variable(reason, ""):
        return need
    if _MODULE.search(reason) or _OTHER_PLATFORM.search(re.sub(r"[<>=]=?[\d.]+$", "", reason)):
        return None
    if found := _VARIABLE_IN_SKIP.search(reason):
        is_constant = found[0].rpartition(" ")[2].startswith(("O_", "AF_", "SO_", "SIG"))
        return None if is_constant else Need(Lack.VARIABLE, (_first_group(found),))
    if _SKIPPED_OFFLINE.search(reason):
        return Need(Lack.NETWORK)
    if need := _server(reason, "") or _on_disk(reason, ""):
        return need
    if _IS_ABSENT.search(reason.lower()):
        if found := _SKIPPED_FOR_SERVER.search(reason):
            return Need(Lack.PORT, (found[2] or found[4],))
        if found := _SKIPPED_FOR_FILE.search(reason):
            return Need(Lack.FILE, (found[0].rstrip("."),))
    found = next(filter(None, (pattern.search(reason) for pattern in _SKIPPED_FOR)), None)
    return _named_in_skip(found["name"], found["kind"], reason) if found else None


def _named_in_skip(name: str, kind: str | None, reason: str) -> Need | None:
    if name.lower() == "docker":
        return Need(Lack.DOCKER)
    if kind in _PROGRAM_KINDS or name.lower() in _PROGRAMS.split() or "PATH" in reason:
        return Need(Lack.PROGRAM, (name.lower(),))
    is_vague = not kind and "installed" not in reason and _NOT_PACKAGES.fullmatch(name.lower())
    return None if is_vague or _is_standard(name) else Need(Lack.MODULE, (name,))


def _is_standard(module: str) -> bool:
    """If the standard library lacks it, it is for another platform or version of Python."""
    top = module.partition(".")[0]
    return top in sys.stdlib_module_names or top in _NEWER_LIBRARY


def _first_group(found: re.Match[str]) -> str:
    return next(filter(None, found.groups()), "")
