"""Small virtual environments and wheels, made without an index."""

import importlib.metadata
import json
import marshal
import os
import re
import socket
import subprocess
import sys
import venv
import zipfile
from functools import cache
from importlib.machinery import SourceFileLoader
from importlib.util import MAGIC_NUMBER, cache_from_source, source_hash
from pathlib import Path

import pytest
from uv import find_uv_bin

from stuart.execution.sandbox import bubblewrap, landlock
from tests.support.trees import write_files

needs_bubblewrap = pytest.mark.skipif(
    bubblewrap.problem() is not None, reason="bubblewrap does not work here"
)
needs_landlock = pytest.mark.skipif(not landlock.works(), reason="Landlock does not work here")
MODES = [pytest.param("require", marks=needs_bubblewrap), "off"]
PYTEST = ("pytest", "pluggy", "iniconfig", "packaging", "pygments")
# Pygments is cut down to what pytest imports.
_NOT_REPACKED = re.compile(
    r"^\.\.|\.pyc$|/(INSTALLER|REQUESTED|RECORD)$"
    r"|^pygments/(lexers/(?!__init__|_mapping|python|diff)|styles/(?!__init__|_mapping|default))"
)
_CHECKED_BY_HASH = (3).to_bytes(4, "little")


def make_venv(folder, *, symlinks=True):
    """An empty environment. Returns its site-packages."""
    venv.EnvBuilder(symlinks=symlinks).create(folder)
    return next(folder.glob("lib/python*/site-packages"))


def install_copy(site, name, files, version="1.0"):
    """What `pip install` leaves."""
    info = f"{name}-{version}.dist-info"
    listing = "".join(f"{path},,\n" for path in files)
    header = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    write_files(site, {**files, f"{info}/RECORD": listing, f"{info}/METADATA": header})
    return site / info


def install_editable(site, name, project, import_root=""):
    """What `pip install -e` leaves."""
    info = install_copy(site, name, {f"_{name}.pth": f"{project / import_root}\n"})
    source = {"url": project.as_uri(), "dir_info": {"editable": True}}
    (info / "direct_url.json").write_text(json.dumps(source))


def make_wheel(folder, name, version="1.0", *, requires=(), files=None, scripts=""):
    info = f"{name}-{version}.dist-info"
    header = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    content = {
        f"{name}.py": f"VERSION = {version!r}\ndef main():\n    print(VERSION)\n",
        **(files or {}),
        f"{info}/METADATA": header + "".join(f"Requires-Dist: {spec}\n" for spec in requires),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{scripts}\n",
    }
    _write_wheel(folder, name, version, content)


def _write_wheel(folder, name, version, files):
    record = f"{name}-{version}.dist-info/RECORD"
    listing = "".join(f"{path},,\n" for path in [*files, record])
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        for path, content in (files | {record: listing}).items():
            wheel.writestr(path, content)


def package(name, folder="", more=""):
    """The files of a project that must be built. `more` is added to its `[project]` table."""
    system = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    return {
        f"{folder}pyproject.toml": f'{system}[project]\nname = "{name}"\nversion = "1.0"\n{more}',
        f"{folder}backend.py": Path(__file__).with_name("backend.py").read_text(),
        f"{folder}src/{name}/__init__.py": "WHO = 'committed'\n",
    }


def uv(folder, *arguments):
    """Run uv as a person would."""
    command = [find_uv_bin(), *arguments, "--python", sys.executable]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def bare_python(folder, *packages):
    """An environment that has only some of the packages of the one that runs these tests."""
    site = make_venv(folder)
    for name in packages:
        write_files(site, _files_of(name))
    return str(folder / "bin" / "python")


@cache
def _files_of(package):
    """An installed package's files, with bytecode: the sandbox cannot save any, and a worker
    that compiles pytest takes several times as long to start.
    """
    files = {}
    for path in importlib.metadata.files(package):
        if not _NOT_REPACKED.search(str(path)):
            files[str(path)] = source = path.read_binary()
            if path.suffix == ".py":
                code = SourceFileLoader(package, str(path.locate())).get_code(package)
                header = MAGIC_NUMBER + _CHECKED_BY_HASH + source_hash(source)
                files[cache_from_source(path)] = header + marshal.dumps(code)
    return files


def use_only_wheels_in(folder, monkeypatch, *, real_pytest=False):
    """Point the user's index settings at one local folder, which gets pytest or a stand-in."""
    for name in list(os.environ):
        if name.startswith(("PIP_", "UV_")):
            monkeypatch.delenv(name)
    folder.mkdir()
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    config = folder.with_name("uv-settings.toml")
    config.write_text(f'no-index = true\nfind-links = ["{folder}"]\n')
    monkeypatch.setenv("UV_CONFIG_FILE", str(config))
    if real_pytest:
        for name in PYTEST:
            _write_wheel(folder, name, importlib.metadata.version(name), _files_of(name))
    else:
        make_wheel(folder, "pytest", "8.0")
    return folder


def forbid_bubblewrap(folder, monkeypatch):
    """Put a `bwrap` first on the PATH that fails as it does under Ubuntu's AppArmor."""
    script = "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1\n"
    (write_files(folder, {"bwrap": script}) / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def printed_by(executor, tree, code, *flags):
    """What some Python prints on the executor."""
    return executor.run(tree, ["python", *flags, "-c", code], timeout=60).output.strip()


def debug_lines(caplog):
    """The captured log lines, each without the time that it must end in."""
    return [re.fullmatch(r"(.*) \(\d+\.\d+ s\)", line, re.DOTALL)[1] for line in caplog.messages]


def processes_with(word):
    """The running processes whose command line holds a word."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if word.encode() in path.read_bytes():
                found.append(int(path.parent.name))
        except OSError:
            continue
    return found
