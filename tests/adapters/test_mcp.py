import asyncio
import json
import signal
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager
from os import environ

import pytest
from mcp import Client, MCPError, StdioServerParameters

from stuart.tools.registry import TOOLS
from tests.support.environments import make_wheel, needs_bubblewrap, use_only_wheels_in
from tests.support.projects import SHOP, STUART, git, hand_edit, make_project, stuart

TOTAL = "shop.cart:total"
PAUSE = "import time\n\n    time.sleep(2.5)\n    assert"
SLOW = """import time

import pytest

@pytest.mark.parametrize("n", range(300))
def test_slow(n):
    print("noise")
    time.sleep(1)
    assert n >= 0
"""


@asynccontextmanager
async def connected(root, *flags):
    arguments = [*STUART[1:], "mcp", "-C", str(root), *flags]
    server = StdioServerParameters(command=STUART[0], args=arguments, env=dict(environ))
    async with Client(server, read_timeout_seconds=300) as client:
        yield client


def hints(tool):
    names = ("read_only", "destructive", "idempotent", "open_world")
    return tuple(getattr(tool.annotations, f"{name}_hint") for name in names)


async def called(client, tool, /, *, ok=True, progress=None, **arguments):
    result = await client.call_tool(tool, arguments, progress_callback=progress)
    text = "\n".join(part.text for part in result.content)
    assert result.is_error != ok, text
    return text


@needs_bubblewrap
def test_a_client_searches_edits_is_refused_repairs_and_commits(tmp_path, monkeypatch):
    make_wheel(use_only_wheels_in(tmp_path / "wheels", monkeypatch), "tinylib")
    root = make_project(tmp_path / "shop")
    database = (root / "stuart.db").read_bytes()
    reports = []

    async def progress(number, total, message):
        reports.append((number, message))

    async def work():
        async with connected(root) as client:
            assert "commit" in client.instructions
            for tool in (listed := (await client.list_tools()).tools):
                assert tool.input_schema == TOOLS[tool.name].schema
                assert None not in hints(tool)
            marked = {tool.name: hints(tool) for tool in listed}
            assert marked["test"] == marked["why"] == (True, False, True, False)
            assert marked["run"] == marked["rename"] == (False, True, False, False)
            assert marked["commit"] == (False, True, True, True)
            assert [tool.name for tool in listed] == list(TOOLS)

            assert TOTAL in await called(client, "search", query="sum of the prices")
            assert "Wrong arguments" in await called(client, "patch", ok=False, tool=TOTAL)
            assert "no tool" in await called(client, "shell", ok=False)
            await called(client, "patch", name=TOTAL, old="sum(prices)", new="max(prices)")
            assert "test_total" in await called(client, "commit", ok=False, message="Break it")
            assert (root / "stuart.db").read_bytes() == database

            # Sent together, and each needs the one before it.
            steps = ["max(prices)", "min(prices)", "len(prices)", "sum(prices, 0)"]
            await asyncio.gather(
                *(
                    called(client, "patch", name=TOTAL, old=old, new=new)
                    for old, new in zip(steps, steps[1:], strict=False)
                )
            )
            await called(client, "commit", progress=progress, message="Start from 0")
            assert "sum(prices, 0)" in git(root, "show", "HEAD:rendered/shop/cart.py")

            await called(client, "remove", name="tests.test_cart:test_count")
            await called(client, "commit", ok=False, message="Drop", allow_test_changes=True)
            assert "a person" in await called(client, "commit", ok=False, message="Drop")
            refusal = await called(client, "add_dependency", ok=False, requirement="tinylib")
            assert "--allow-install" in refusal

            # The idle server locks nobody out, and sees what others did.
            assert stuart(root, "discard").code == 0
            assert "no changes" in await called(client, "diff")
            assert "42" in await called(client, "run", command="echo 42")
            await called(client, "why", name=TOTAL)
            hand_edit(root / "rendered/tests/test_cart.py", "== 3", ">= 3")
            assert "a person" in await called(client, "verify", ok=False)
            git(root, "checkout", "-qf", "HEAD~")
            assert "sum(prices)" in await called(client, "show", name=TOTAL)
            (root / "stuart.db").write_bytes(b"not a database")
            assert "stuart.db" in await called(client, "show", ok=False, name=TOTAL)

    asyncio.run(work())
    numbers = [number for number, _ in reports]
    assert numbers == sorted(set(numbers))
    assert any("3 passed" in message for _, message in reports)


def test_a_cancelled_commit_keeps_the_draft_or_is_picked_up_and_the_flag_allows_it(tmp_path):
    root = make_project(tmp_path)
    head = git(root, "rev-parse", "HEAD")

    async def work():
        running, reports = asyncio.Event(), []

        async def progress(number, total, message):
            reports.append(message)
            if "Running tests" in message:
                running.set()

        async with connected(root, "--allow-test-changes") as client:
            await called(client, "put", target="tests.test_slow", source=SLOW)
            slow = asyncio.create_task(called(client, "commit", progress=progress, message="Slow"))
            await asyncio.wait_for(running.wait(), 120)
            slow.cancel()
            assert "test_slow" in await asyncio.wait_for(called(client, "diff"), 120)
            assert git(root, "rev-parse", "HEAD") == head

            await called(client, "discard")
            reports.clear()
            await called(client, "remove", name="tests.test_cart:test_count")
            await called(client, "patch", name="test_total", old="assert", new=PAUSE)
            for _ in range(2):
                with pytest.raises(MCPError, match="timed out"):
                    await client.call_tool("commit", {"message": "Drop"}, read_timeout_seconds=0.3)
            assert "picked up" in await called(client, "commit", progress=progress, message="Drop")
            assert any("still working" in message for message in reports)

    asyncio.run(work())
    assert "test_count" not in git(root, "show", "HEAD:rendered/tests/test_cart.py")


@contextmanager
def started(root):
    pipe = subprocess.PIPE
    with subprocess.Popen([*STUART, "mcp"], cwd=root, stdin=pipe, stdout=pipe, text=True) as server:
        try:
            client = {"name": "test", "version": "1"}
            hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
            assert answer(server, "initialize", hello)["serverInfo"]["name"] == "stuart"
            send(server, method="notifications/initialized")
            yield server
        finally:
            server.kill()


def send(server, **message):
    print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)


def answer(server, method, params):
    send(server, id=1, method=method, params=params)
    return json.loads(server.stdout.readline())["result"]


def test_stdout_holds_only_protocol_and_notices_come_with_the_result(tmp_path):
    root = make_project(tmp_path, SHOP | {"tests/conftest.py": "print('noise')\n"})
    (root / "stuart.toml").write_text('sandbox = "off"\n')
    with started(root) as server:
        result = answer(server, "tools/call", {"name": "test", "arguments": {"all": True}})
        server.stdin.close()
        assert (server.stdout.read(), server.wait(60)) == ("", 0)
    assert not result["isError"]
    assert any("Ignored sandbox" in part["text"] for part in result["content"][1:])


def test_with_the_network_on_tests_are_not_read_only_and_ctrl_c_ends_the_server(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("STUART_NETWORK", "true")
    with started(make_project(tmp_path, in_git=False)) as server:
        listed = {tool["name"]: tool for tool in answer(server, "tools/list", {})["tools"]}
        assert not listed["test"]["annotations"]["readOnlyHint"]
        assert listed["test"]["annotations"]["openWorldHint"]
        server.send_signal(signal.SIGINT)
        assert server.wait(60) == -signal.SIGINT


def test_outside_a_project_the_server_does_not_start(tmp_path):
    ran = stuart(tmp_path, "mcp")
    assert (ran.code, ran.out) == (2, "")
    assert "stuart init" in ran.err


@pytest.mark.parametrize("has_pip", [True, False])
def test_a_missing_extra_is_one_line_with_the_install_command(tmp_path, monkeypatch, has_pip):
    monkeypatch.setitem(sys.modules, "mcp.server.mcpserver", None)
    monkeypatch.setattr("stuart.extras.find_spec", lambda name: has_pip)
    ran = stuart(tmp_path, "mcp")
    assert (ran.code, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert ("-m pip install" if has_pip else "uv pip install") in ran.err
    assert sys.executable in ran.err and "'mcp>=2.4'" in ran.err
