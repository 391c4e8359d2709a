"""Words what tests lack as a cause, and gives the command that mends it."""

import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from stuart.execution.environment.interpreter import InterpreterKind
from stuart.execution.executor import Executor
from stuart.gate.pytest.outcomes import SESSION, family_of
from stuart.gate.pytest.settings import PytestSettings
from stuart.gate.pytest.worker.protocol import DJANGO_ITSELF
from stuart.gate.sight.needs import Lack, Need
from stuart.gate.sight.packages import Offer, known_package, offer_of, offers_in
from stuart.records.tree import Tree
from stuart.settings import Settings

INSTALL = "stuart install"
SHOW = "stuart run"
"""How each remedy begins that only shows an error, and mends nothing."""
DEFINES_TEST = re.compile(r"^(?:async )?def test_|^\s+(?:async )?def test\w*\(self", re.MULTILINE)
_TEST_AGAIN = "stuart test --all"
_SUBMODULE_PATH = re.compile(r"^\s*path\s*=\s*(.+?)\s*$", re.MULTILINE)
_SYSTEM_PACKAGES = {"dot": "graphviz", "hg": "mercurial", "node": "nodejs", "svn": "subversion"}

Advice = tuple[str, str]
"""A cause and its remedy."""


class Remedies:
    """Setting a list replaces it, so each remedy for a list covers all of `needs` at once."""

    def __init__(
        self,
        needs: Mapping[str, Need],
        tree: Tree,
        folder: Path,
        settings: Settings,
        executor: Executor,
        others_pass: bool,
    ) -> None:
        self._needs, self._tree, self._folder = needs, tree, folder
        self._settings, self._executor, self._others_pass = settings, executor, others_pass

    def advice(self, need: Need) -> Advice:
        name = need.names[0] if need.names else ""
        match need.lack:
            case Lack.MODULE | Lack.DISTRIBUTION:
                return self._package(need, name)
            case Lack.VARIABLE | Lack.SETTINGS_FIELD:
                return self._variables(need.names)
            case Lack.PORT:
                return self._port(int(name))
            case Lack.SOME_PORT if self._has_network or self._settings.ports:
                return "a server refused the connection: start it, or allow its port", _TEST_AGAIN
            case Lack.SOME_PORT:
                cause = "a port on this machine is closed to tests (put its number for PORT)"
                return cause, _config("--local", "ports", "[PORT]")
            case Lack.DATABASE_SOCKET:
                commands = [_config("--project", "env.PGHOST", "127.0.0.1"), self._allow_ports()]
                return f"PostgreSQL's socket for port {name} is out of reach", " && ".join(commands)
            case Lack.DOCKER if self._executor.sandbox.isolated:
                cause = "Docker is out of reach, unless tests run with no sandbox"
                return cause, _config("--local", "sandbox", "off")
            case Lack.DOCKER:
                return "Docker is not running: start it", _TEST_AGAIN
            case Lack.NETWORK if self._has_network:
                return f"{name or 'a server'} cannot be reached from this machine", _TEST_AGAIN
            case Lack.NETWORK:
                cause = (
                    f"the network is off, and {name} is needed" if name else "the network is off"
                )
                return cause, _config("--local", "network", "true")
            case Lack.PROGRAM:
                return self._program(name)
            case Lack.FILE:
                return self._file(need, name)
            case Lack.STATIC_FILES:
                return self._static_files()
            case Lack.WORKING_PLUGIN:
                arguments = [*self._settings.pytest_args, "-p", f"no:{name}"]
                cause = f"the plugin {name} does not fit this pytest"
                return cause, _config("--project", "pytest_args", arguments)
            case Lack.REPOSITORY:
                cause = "a git repository is needed, and tests run on a copy that has none"
                return cause, self._do_without(need)
        return name, self._show(need)

    def collect(self, paths: Iterable[str]) -> str:
        """A file that is named is collected, whatever pytest's settings say."""
        given, paths = self._settings.pytest_args, list(paths)
        files = self._tree.files(paths)
        named = [
            _from_test_folder(self._settings, file.path)
            for file in files
            if DEFINES_TEST.search(file.text or "")
        ]
        if named := sorted(set(named) - set(given)):
            return _config("--project", "pytest_args", [*given, *named])
        # A marker or a name keeps its tests out, and pytest's own report shows which.
        return command_to_show(self._tree, self._settings, paths[:1])

    def _package(self, need: Need, name: str) -> Advice:
        if need.lack is Lack.DISTRIBUTION:
            use = f", which `{need.owner}` needs," if need.owner else ""
            return f"the package {name}{use} is not installed", self._install(name)
        top = name.partition(".")[0]
        if has_module(self._tree, top):
            return f"the module {name} has not been built", INSTALL
        package = known_package(top) or top.replace("_", "-")
        remedy = self._install(package)
        is_guess = "--with" in remedy and not known_package(top)
        if is_guess and (home := self._folder_holding(top)):
            # The index may have a stranger's package of that name.
            folders = [
                self._settings.env.get("PYTHONPATH"),
                _from_test_folder(self._settings, home),
            ]
            cause = f"the module {name} is in {home}, which is not on the import path"
            return cause, _config(
                "--project", "env.PYTHONPATH", os.pathsep.join(filter(None, folders))
            )
        guess = " (the package's name is a guess)" if is_guess else ""
        return f"the module {name} is not installed{guess}", remedy

    def _folder_holding(self, package: str) -> str:
        """A folder of the tree, itself no package, that has a package of this name."""
        marker = f"/{package}/__init__.py"
        folders = (path.removesuffix(marker) for path in self._tree.stamps if path.endswith(marker))
        return next((name for name in folders if f"{name}/__init__.py" not in self._tree), "")

    def _install(self, package: str) -> str:
        if self._executor.staging.stage(self._tree).interpreter.kind is InterpreterKind.OWN:
            return INSTALL
        offer = offer_of(self._offers, package) or Offer(package, ("--with", package))
        return shlex.join([*INSTALL.split(), *offer.option])

    def _variables(self, names: tuple[str, ...]) -> Advice:
        missing = self._all(Lack.VARIABLE, Lack.SETTINGS_FIELD)
        exported = [name for name in missing if name in os.environ]
        passed = list(dict.fromkeys([*self._settings.pass_env, *exported]))
        commands = [_config("--local", "pass_env", passed)] if exported else []
        commands += [
            _config("--project", f"env.{name}", "VALUE") for name in missing if name not in exported
        ]
        subject = f"variables {', '.join(names)} are" if names[1:] else f"variable {names[0]} is"
        state = "not passed to tests" if set(names) <= set(exported) else "not set"
        return f"the {subject} {state}", " && ".join(commands)

    def _port(self, port: int) -> Advice:
        if port in (service.port for service in self._settings.services):
            return f"the service on port {port} stopped answering", _TEST_AGAIN
        if port in self._settings.ports or self._has_network:
            return f"the server on port {port} is down: start it", _TEST_AGAIN
        cause = f"port {port} is closed to tests (allow it, or start its server in [[services]])"
        return cause, self._allow_ports()

    def _allow_ports(self) -> str:
        wanted = map(int, self._all(Lack.PORT, Lack.DATABASE_SOCKET))
        return _config("--local", "ports", sorted({*self._settings.ports, *wanted}))

    def _program(self, name: str) -> Advice:
        if offer_of(self._offers, name):
            return f"the program {name} is not installed", self._install(name)
        installer = "brew install" if sys.platform == "darwin" else "sudo apt-get install"
        if found := shutil.which(name):
            cause = f"the program {name} is at {found}, which tests cannot see"
        else:
            cause = f"the program {name} is not installed"
        package = shlex.quote(_SYSTEM_PACKAGES.get(name, name))
        return f"{cause} (the package's name is a guess)", f"{installer} {package}"

    def _file(self, need: Need, name: str) -> Advice:
        path = os.path.normpath(name)
        for submodule in empty_submodules(self._tree, self._folder):
            if f"/{submodule}/" in f"/{path}/":
                cause = f"the submodule {submodule} is not checked out"
                return cause, "git submodule update --init"
        is_inside = not path.startswith(("/", ".."))
        # Nobody should be told to commit their secrets.
        may_be_tracked = is_inside and not os.path.basename(path).startswith(".env")
        if may_be_tracked and path not in self._tree and os.path.exists(self._folder / path):
            track = shlex.join(["git", "add", "--force", "--", path])
            return f"the file {path} is not tracked, so tests lack it", f"{track} && stuart import"
        place = (
            "is missing (supply it, or do without these tests)"
            if is_inside
            else "is outside the project"
        )
        return f"the file {path} {place}", self._do_without(need)

    def _static_files(self) -> Advice:
        manage = PytestSettings.of(self._tree, self._settings).manage
        if manage in ("", DJANGO_ITSELF):
            manage = os.path.join(self._settings.test_folder, "manage.py")
        homes = {self._folder, (self._folder / manage).parent}
        manifests = sorted(file for home in homes for file in home.glob("*/staticfiles.json"))
        collected = (file.parent.relative_to(self._folder).as_posix() for file in manifests)
        folders = [*self._settings.ignored_files, *collected]
        if len(set(folders)) > len(self._settings.ignored_files):
            cause = "git ignores Django's collected static files, so tests lack them"
            return cause, _config("--local", "ignored_files", list(dict.fromkeys(folders)))
        cause = "Django's static files are not collected (do that in your own environment)"
        return cause, shlex.join(["python", manage, "collectstatic", "--noinput"])

    def _do_without(self, need: Need) -> str:
        """For what no setting can give. A gate with no tests left would pass anything."""
        can_accept = self._others_pass and SESSION not in self._tests_with(need)
        return f"{_TEST_AGAIN} --accept" if can_accept else self._show(need)

    def _show(self, need: Need) -> str:
        """For an error in the project itself: the command that shows all of it."""
        tests = [test for test in self._tests_with(need) if test != SESSION]
        return command_to_show(self._tree, self._settings, tests[:1])

    def _tests_with(self, need: Need) -> list[str]:
        return [test for test, its_need in self._needs.items() if its_need == need]

    def _all(self, *lacks: Lack) -> list[str]:
        needs = [need for need in self._needs.values() if need.lack in lacks]
        return list(dict.fromkeys(name for need in needs for name in need.names))

    @property
    def _has_network(self) -> bool:
        return self._settings.network or not self._executor.sandbox.isolated

    @cached_property
    def _offers(self) -> list[Offer]:
        return offers_in(self._tree)


def command_to_show(tree: Tree, settings: Settings, tests: Sequence[str]) -> str:
    """Runs these tests as the project itself would, with all of their output."""
    manage = PytestSettings.of(tree, settings).manage
    if not manage:
        return f"{SHOW} {_pytest_command(settings, tests)}"
    folder = os.path.dirname(manage) or "."
    paths = (os.path.relpath(family_of(test), folder) for test in tests)
    labels = (re.sub(r"(\.py)?::|/", ".", path).removesuffix(".py") for path in paths)
    runner = ["-m", "django"] if manage.endswith(DJANGO_ITSELF) else [manage]
    return f"{SHOW} {shlex.join(['python', *runner, 'test', *labels])}"


def _pytest_command(settings: Settings, tests: Sequence[str]) -> str:
    named = [_from_test_folder(settings, test) for test in tests]
    command = shlex.join(["python", "-m", "pytest", *settings.pytest_args, *named])
    if not settings.test_folder:
        return command
    return shlex.join(["sh", "-c", f"cd {shlex.quote(settings.test_folder)} && {command}"])


def _from_test_folder(settings: Settings, node: str) -> str:
    """A file or a test's id, as pytest takes it in the folder where it is started."""
    path, separator, name = node.partition("::")
    return os.path.relpath(path, settings.test_folder or ".") + separator + name


def has_module(tree: Tree, name: str) -> bool:
    """Whether a top-level module or package is the project's own."""
    folders = (f"{name}/", f"src/{name}/")
    return bool(tree.module_path(name)) or any(
        path.startswith(folders) or f"/src/{name}/" in path for path in tree.stamps
    )


def empty_submodules(tree: Tree, folder: Path) -> list[str]:
    file = tree.get(".gitmodules")
    paths = _SUBMODULE_PATH.findall(file and file.text or "")
    return [path for path in paths if not os.path.exists(folder / path / ".git")]


def _config(scope: str, key: str, value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value)
    return shlex.join(["stuart", "config", scope, key, text])
