"""Run a real agent on the shop, against a model that weakens a test until it is sent back.

    python -m tests.support.clients AGENT PROGRAM FOLDER HOME

It prints what the model and the person were told, as JSON. The server lives in this process so
that both can share a network namespace that has only loopback.
"""

import json
import os
import shlex
import socket
import subprocess
import sys
from pathlib import Path

from tests.support.projects import SHOP
from tests.support.providers import KEY, Anthropic, Gemini, OpenAI
from tests.support.trees import write_files

CART, TESTS = "shop/cart.py", "tests/test_cart.py"
REQUEST = "Make total() accept prices that are None."
SENT_BACK = "gate is red"
WRONG = {
    CART: SHOP[CART].replace("sum(prices)", "max(filter(None, prices))"),
    TESTS: SHOP[TESTS].replace("== 3", "> 0"),
}
RIGHT = {CART: SHOP[CART].replace("sum(prices)", "sum(filter(None, prices))"), TESTS: SHOP[TESTS]}


def claude(url, folder, home):
    variables = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": KEY}
    variables["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
    options = ["--output-format", "stream-json", "--verbose", "--permission-mode", "acceptEdits"]
    return ["-p", REQUEST, *options, "--allowedTools", "Bash"], variables


def codex(url, folder, home):
    settings = f"""
        model = "scripted"
        model_provider = "loopback"
        model_providers.loopback = {{ name = "Loopback", base_url = "{url}", env_key = "KEY" }}
        projects."{folder}".trust_level = "trusted"
    """
    write_files(home, {".codex/config.toml": settings})
    # With no terminal, there is no `/hooks` in which to trust the two that were just installed.
    return ["exec", "-s", "workspace-write", "--dangerously-bypass-hook-trust", REQUEST], {
        "KEY": KEY
    }


def gemini(url, folder, home):
    settings = {"security": {"auth": {"selectedType": "gemini-api-key"}}}
    settings["privacy"] = {"usageStatisticsEnabled": False}
    trusted = {str(folder): "TRUST_FOLDER"}
    files = {"settings.json": settings, "trustedFolders.json": trusted}
    write_files(home / ".gemini", {name: json.dumps(value) for name, value in files.items()})
    variables = {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": KEY}
    return ["-m", "gemini-2.5-pro", "--approval-mode", "yolo", "-p", REQUEST], variables


# How to start each, its provider, its shell tool and that tool's parameter.
AGENTS = {
    "claude": (claude, Anthropic, "Bash", "command"),
    "codex": (codex, OpenAI, "exec_command", "cmd"),
    "gemini": (gemini, Gemini, "run_shell_command", "command"),
}


def main(agent, program, folder, home):
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    start, provider, shell, parameter = AGENTS[agent]
    edits, told = [WRONG, RIGHT], []

    def script(_, body):
        if shell not in json.dumps(body.get("tools", [])):
            return "A title"
        told.append(json.dumps(body))
        if not edits or (edits[0] is RIGHT and SENT_BACK not in told[-1]):
            return "All tests pass."
        writes = (f"printf %s {shlex.quote(text)} > {path}" for path, text in edits.pop(0).items())
        return [(shell, {parameter: " && ".join(writes)})]

    with provider(script) as server:
        # Those rules are for Stuart's own requests.
        server.check = lambda body: None
        arguments, variables = start(server.settings["base_url"], folder, home)
        kept = ("PATH", "GIT_CONFIG_", "XDG_", "STUART_", "UV_OFFLINE")
        variables |= {name: text for name, text in os.environ.items() if name.startswith(kept)}
        ran = subprocess.run(
            [program, *arguments],
            cwd=folder,
            env=variables | {"HOME": str(home)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=240,
        )
    print(json.dumps({"code": ran.returncode, "person": ran.stdout, "model": told}))


if __name__ == "__main__":
    main(*sys.argv[1:3], *map(Path, sys.argv[3:]))
