import os
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from stuart.errors import StuartError
from stuart.events import Notice
from stuart.execution.sandbox import landlock
from stuart.execution.sandbox.mounts import Bind, Cover, Link, arranged, links_along
from tests.support.environments import (
    MODES,
    needs_bubblewrap,
    needs_landlock,
    printed_by,
    processes_with,
)
from tests.support.trees import tree_of, write_files

TREE = tree_of({"a.py": "X = 1\n"})
DETACH = """
import subprocess, sys
sleeper = [sys.executable, "-S", "-c", "import time; time.sleep(120)", sys.argv[1]]
subprocess.Popen(sleeper, start_new_session=True)
print("started", flush=True)
"""


@pytest.fixture
def word():
    return f"marker-{os.urandom(8).hex()}"


@pytest.mark.parametrize("network", [False, True])
def test_a_listener_is_reached_only_when_the_network_is_on(isolation, executor_with, network):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        code = f"import socket; print(socket.socket().connect_ex({listener.getsockname()}) == 0)"
        assert printed_by(executor_with(network=network), TREE, code) == str(network)


def test_a_command_can_serve_itself_on_loopback(isolation, executor_with):
    code = (
        "import socket; s = socket.create_server(('127.0.0.1', 0));"
        "print(socket.socket().connect_ex(s.getsockname()))"
    )
    assert printed_by(executor_with(), TREE, code) == "0"


@needs_bubblewrap
def test_home_the_project_folder_and_other_files_are_not_there(
    executor_with, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    names = ["home/notes", "beside", "project/.env", "project/stuart.db", "project/rendered/.env"]
    write_files(tmp_path, dict.fromkeys(names, "dummy"))
    paths = [str(tmp_path / name) for name in names]
    code = f"import os; print([*filter(os.path.exists, {paths})], os.listdir(os.getenv('HOME')))"
    assert printed_by(executor_with(), TREE, code) == "[] []"


def test_private_files_can_be_neither_read_nor_written(isolation, executor_with, tmp_path):
    names = ["beside", "project/.env", "project/stuart.db"]
    write_files(tmp_path, dict.fromkeys(names, "dummy"))
    script = "; ".join(f"cat {tmp_path / name}; echo x > {tmp_path / name}" for name in names)
    executor = executor_with()
    assert "dummy" not in executor.run(TREE, ["sh", "-c", script]).output
    assert [(tmp_path / name).read_text() for name in names] == ["dummy"] * 3
    assert executor.sandbox.mode == isolation


def test_a_unix_socket_outside_is_out_of_reach(isolation, executor_with, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("s")
        listener.listen()
        code = f"import os, socket; os.chdir({str(tmp_path)!r}); socket.socket(1).connect('s')"
        assert "FileNotFoundError" in printed_by(executor_with(), TREE, code)


def test_ordinary_python_works(isolation, executor_with):
    code = (
        "import asyncio, multiprocessing, os, pty, sqlite3, ssl, tempfile;"
        "asyncio.run(asyncio.sleep(0)); pty.openpty(); tempfile.TemporaryFile();"
        "os.rename('a.py', 'b.py'); open('/dev/stderr', 'w');"
        "print(multiprocessing.Pool(2).map(abs, [-1]))"
    )
    assert printed_by(executor_with(), TREE, code) == "[1]"


def test_nothing_that_a_command_started_survives_it(isolation, executor_with, word):
    assert executor_with().run(TREE, ["python", "-c", DETACH, word]).output == "started\n"
    assert not processes_with(word)


@pytest.mark.parametrize(
    ("script", "cap"),
    [
        ("for n in $(seq 200); do sleep 60 & done; wait", "max_processes"),
        ("head -c 64M /dev/zero > big; sleep 60", "disk_mb"),
        ('for n in $(seq 64); do head -c 1M /dev/zero > "$TMPDIR/$n"; done; sleep 60', "disk_mb"),
    ],
)
def test_a_command_past_a_cap_is_stopped_and_named(isolation, executor_with, script, cap):
    result = executor_with(max_processes=16, disk_mb=16).run(TREE, ["sh", "-c", script], timeout=50)
    assert result.exit_code != 0
    assert f"(the {cap} setting)" in result.output


@needs_bubblewrap
def test_writes_never_reach_the_real_folders(executor_with, tmp_path):
    write_files(tmp_path, {"project/rendered/a.py": "X = 0\n", "shown/file": "kept"})
    executor = executor_with()
    executor.write_tree(TREE)
    script = f"echo x > a.py; echo x > {tmp_path}/new; echo x > {tmp_path}/shown/file"
    assert executor.start(["sh", "-c", script], read_only=[tmp_path / "shown"]).wait() != 0
    assert (executor.host_root / "a.py").read_text() == "x\n"
    assert (tmp_path / "project/rendered/a.py").read_text() == "X = 0\n"
    assert (tmp_path / "shown/file").read_text() == "kept"
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("mode", MODES)
def test_keys_are_not_inherited_and_bytecode_is_cached(executor_with, monkeypatch, mode):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy-key")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    executor = executor_with(sandbox=mode)
    assert "dummy-key" not in printed_by(executor, TREE, "import a, os; print(os.environ)")
    assert list(executor.host_root.glob("__pycache__/a.*.pyc"))


@pytest.mark.parametrize("mode", MODES)
def test_memory_is_capped(executor_with, mode):
    executor = executor_with(sandbox=mode, memory_mb=128)
    assert printed_by(executor, TREE, "print(len(bytes(16 << 20)))") == str(16 << 20)
    assert "MemoryError" in printed_by(executor, TREE, "bytes(256 << 20)")


@pytest.mark.parametrize("mode", MODES)
def test_a_detached_child_neither_delays_the_result_nor_survives(executor_with, mode, word):
    result = executor_with(sandbox=mode).run(TREE, ["python", "-c", DETACH, word], timeout=60)
    assert (result.exit_code, result.output, result.timed_out) == (0, "started\n", False)
    assert not processes_with(word)


@pytest.mark.parametrize("mode", MODES)
def test_a_command_that_runs_too_long_is_stopped(executor_with, mode, word):
    result = executor_with(sandbox=mode).run(
        TREE, ["sh", "-c", f"sleep 120; : {word}"], timeout=0.1
    )
    assert result.timed_out and result.exit_code != 0
    assert not processes_with(word)


@pytest.mark.parametrize("mode", MODES)
def test_a_command_outlives_the_thread_that_started_it(executor_with, mode):
    executor, started = executor_with(sandbox=mode), []
    executor.write_tree(TREE)

    def start():
        started.append(executor.start(["cat"], (subprocess.PIPE, subprocess.PIPE, None)))
        os.write(started[0].stdin.fileno(), b"1")
        os.read(started[0].stdout.fileno(), 1)

    thread = threading.Thread(target=start)
    thread.start()
    thread.join()
    time.sleep(0.1)
    assert started[0].communicate(b"alive")[0] == b"alive"


@pytest.mark.parametrize("mode", MODES)
def test_commands_die_when_stuart_is_killed(tmp_path, mode, word):
    command = ["python", "-c", DETACH + "import time; time.sleep(120)", word]
    script = tmp_path / "host.py"
    script.write_text(
        "from pathlib import Path\nfrom stuart.execution.executor import Executor, Layout, Tree\n"
        "from stuart.settings import Settings\n"
        f"executor = Executor(Layout(Path({str(tmp_path)!r})), Settings(sandbox={mode!r}))\n"
        f"executor.run(Tree.of(), {command!r}, capture=False)\n"
    )
    variables = {**os.environ, "TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE, env=variables) as host:
        assert host.stdout.readline() == b"started\n"
        assert processes_with(word)
        host.kill()
    deadline = time.monotonic() + 30
    while processes_with(word) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not processes_with(word)


def test_long_output_keeps_its_start_and_end(executor_with):
    code = "print('first'); print('x' * 5_000_000); print('last')"
    result = executor_with().run(TREE, ["python", "-c", code], output_limit=1000)
    assert result.truncated and len(result.output) < 1100
    assert result.output.startswith("first") and result.output.endswith("last\n")


@pytest.mark.parametrize("mode", MODES)
def test_arguments_stay_text_and_a_missing_program_is_a_result(executor_with, mode):
    executor = executor_with(sandbox=mode)
    assert executor.run(TREE, ["echo", "$HOME; `id`", "--bind"]).output == "$HOME; `id` --bind\n"
    assert executor.run(TREE, ["no-such-program"]).exit_code == 127
    assert executor.run(TREE, ["sh", "-c", "kill -9 $$"]).exit_code == 137
    for argv in ([], ["a\0"]):
        with pytest.raises(StuartError, match="empty or holds"):
            executor.run(TREE, argv)


@pytest.fixture(params=["missing", "forbidden"])
def no_bubblewrap(request, tmp_path, monkeypatch):
    folder = tmp_path / "bin"
    folder.mkdir()
    if request.param == "forbidden":
        (folder / "bwrap").write_text("#!/bin/sh\necho 'bwrap: not permitted' >&2; exit 1\n")
        (folder / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))


@pytest.mark.parametrize("has_landlock", [pytest.param(True, marks=needs_landlock), False])
def test_without_bubblewrap_commands_run_after_one_notice(
    executor_with, no_bubblewrap, monkeypatch, has_landlock
):
    if not has_landlock:
        monkeypatch.setattr(landlock, "works", lambda: False)
    events = []
    executor = executor_with(events.append)
    assert [printed_by(executor, TREE, "import a; print(a.X)") for _ in range(2)] == ["1", "1"]
    assert executor.sandbox.isolated == has_landlock
    assert [type(event) for event in events] == [Notice]
    assert ("under Landlock" if has_landlock else "not isolated") in events[0].text


def test_a_required_sandbox_that_is_missing_runs_nothing(executor_with, no_bubblewrap, tmp_path):
    with pytest.raises(StuartError, match="bubblewrap"):
        printed_by(executor_with(sandbox="require"), TREE, f"open({str(tmp_path / 'ran')!r}, 'w')")
    assert not (tmp_path / "ran").exists()


def test_links_on_the_way_are_listed_and_a_loop_ends(tmp_path):
    write_files(tmp_path, {"real/bin/tool": ""})
    (tmp_path / "current").symlink_to("real")
    (tmp_path / "tool").symlink_to(tmp_path / "current/bin/../bin/tool")
    (tmp_path / "loop").symlink_to("loop")
    assert [link.place.name for link in links_along(tmp_path / "tool")] == ["tool", "current"]
    assert set(links_along(tmp_path / "loop")) == {Link(tmp_path / "loop", "loop")}


def test_a_project_inside_a_system_folder_is_covered_before_the_draft_is_bound(tmp_path):
    project = write_files(tmp_path / "app", {"rendered/a.py": ""})
    system, draft = Bind(tmp_path, tmp_path), Bind(project / "rendered", Path("/work"), True)
    mounts = [draft, Cover(project), Cover(Path("/not/shown")), system]
    assert [mount for mount, _ in arranged(mounts)] == [system, Cover(project), draft]
