"""Add Stuart's two hooks to an agent's settings, or take them out."""

import codecs
import json
import re
import shlex
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from typing import Any

from stuart import StuartError
from stuart.adapters.hooks.clients import CLIENTS
from stuart.adapters.hooks.files import guard, program, replace_file
from stuart.adapters.hooks.json_member import with_member, without_comments

START_SECONDS = 60
STOP_SECONDS = 3600
# Gemini CLI takes a shell's own "not found", exit 127, for a send-back. Exit 1 is a warning.
# The others need no guard, and Claude Code would quote it to the model with each digest.
_IF_MISSING = "{ echo 'Stuart is not installed, so this work is not verified.' >&2; exit 1; }"
_PROGRAM = r"(?:\S*stuart|(?:'[^']*'|\S+) -P -m stuart)"

Hooks = dict[str, list[dict[str, Any]]]


def install(path: Path, agent: str) -> bool:
    """Returns whether the file changed. A time limit that the user has set is kept."""
    client, words = CLIENTS[agent], program()
    command = f"{shlex.join(words)} hook run {agent}"
    if agent == "gemini":
        command = f"{guard(words)} || {_IF_MISSING}; {command}"
    text, before = _read(path, agent)
    hooks = deepcopy(before)
    for event, seconds in ((client.start, START_SECONDS), (client.stop, STOP_SECONDS)):
        groups = hooks.setdefault(event, [])
        ours = [hook for group in groups for hook in group["hooks"] if _is_ours(hook, agent)]
        for hook in ours:
            hook["command"] = command
        if not ours:
            timeout = seconds * client.ticks
            groups.append({"hooks": [{"type": "command", "command": command, "timeout": timeout}]})
    if hooks != before:
        _write(path, text, hooks)
    return hooks != before


def remove(path: Path, agent: str) -> bool:
    """Returns whether the file changed. Whatever held only Stuart's hooks goes with them."""
    client = CLIENTS[agent]
    text, before = _read(path, agent)
    hooks = deepcopy(before)
    for event in hooks.keys() & {client.start, client.stop}:
        for group in [*hooks[event]]:
            others = [hook for hook in group["hooks"] if not _is_ours(hook, agent)]
            if others != group["hooks"]:
                group["hooks"] = others
                if not others:
                    hooks[event].remove(group)
        if before[event] and not hooks[event]:
            del hooks[event]
    if hooks != before:
        _write(path, text, hooks)
    return hooks != before


def _is_ours(hook: dict[str, Any], agent: str) -> bool:
    """A command of the user's own that also calls Stuart is not."""
    shape = rf"(?:command -v .* \|\| {re.escape(_IF_MISSING)}; )?{_PROGRAM} hook run {agent}"
    return bool(re.fullmatch(shape, str(hook.get("command"))))


def _read(path: Path, agent: str) -> tuple[str, Hooks]:
    client = CLIENTS[agent]
    try:
        text = path.read_bytes().decode("utf-8-sig") if path.exists() else ""
        text = text if text.strip() else "{}\n"
        settings = json.loads(without_comments(text) if client.allows_comments else text)
    except UnicodeDecodeError:
        raise _refusal(path, "it is not UTF-8 text", "Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise _refusal(path, f"it is not valid JSON ({error})", "Correct that line.") from None
    if not isinstance(settings, dict) or not isinstance(hooks := settings.get("hooks", {}), dict):
        raise _refusal(path, 'it and its "hooks" must be JSON objects', "Correct that.")
    for event in (client.start, client.stop):
        groups = hooks.get(event, [])
        if not (_are_objects(groups) and all(_are_objects(group.get("hooks")) for group in groups)):
            problem = f'"{event}" must be a list of objects, each with a list of "hooks"'
            raise _refusal(path, problem, "Correct that.")
    return text, hooks


def _are_objects(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def _write(path: Path, text: str, hooks: Hooks) -> None:
    try:
        text = with_member(text, "hooks", hooks or None)
    except ValueError as error:
        raise _refusal(path, str(error), 'Move it above "hooks".') from None
    if "".join(text.split()) == "{}" and not path.is_symlink():
        path.unlink()
        with suppress(OSError):
            path.parent.rmdir()
        return
    has_bom = path.exists() and path.read_bytes().startswith(codecs.BOM_UTF8)
    replace_file(path, text.encode("utf-8-sig" if has_bom else "utf-8", "backslashreplace"))


def _refusal(path: Path, problem: str, remedy: str) -> StuartError:
    return StuartError(f"{path} was not changed: {problem}.", remedy)
