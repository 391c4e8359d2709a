"""Small virtual environments and wheels, made without an index."""

import json
import os
import re
import venv
import zipfile
from pathlib import Path

import pytest

from stuart.execution.sandbox import bubblewrap
from tests.support.trees import write_files

needs_bubblewrap = pytest.mark.skipif(
    bubblewrap.problem() is not None, reason="bubblewrap does not work here"
)
MODES = [pytest.param("require", marks=needs_bubblewrap), "off"]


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
    content[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*content, f"{info}/RECORD"])
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        for path, text in content.items():
            wheel.writestr(path, text)


def use_only_wheels_in(folder, monkeypatch):
    """Point the user's index settings at one local folder, which gets a stand-in for pytest."""
    for name in list(os.environ):
        if name.startswith(("PIP_", "UV_")):
            monkeypatch.delenv(name)
    folder.mkdir()
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(folder))
    make_wheel(folder, "pytest", "8.0")
    return folder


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
