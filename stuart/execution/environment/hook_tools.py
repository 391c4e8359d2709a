"""The formatter and linter that a project's git hooks run, so that Stuart's commits pass them."""

import re
from dataclasses import dataclass

from stuart.execution.environment.metadata import reader_of
from stuart.records.tree import Tree

PROGRAMS = {"ruff", "black"}
_REPOSITORY = re.compile(r"^\s*-\s+repo:", re.MULTILINE)
_VERSION = re.compile(r"""^\s*rev:\s*(?:\S+\s*# frozen: )?["']?v?(\d+(?:\.\d+)+)""", re.MULTILINE)
_HOOK = re.compile(r"""^\s*-?\s*id:\s*["']?([\w-]+)""", re.MULTILINE)
_COMMAND = re.compile(r"\b(ruff(?= format| check)|black\b)( \w+)?")
_FORMAT = {"ruff-format": "ruff format --force-exclude", "black": "black --quiet"}
_CHECKS = dict.fromkeys(("ruff", "ruff-check"), "ruff check --force-exclude .")


@dataclass(frozen=True)
class HookTool:
    """A `command` for a `setting`. `version` is the one that pre-commit would install, if known."""

    setting: str
    command: str
    version: str = ""

    @property
    def program(self) -> str:
        return self.command.partition(" ")[0]


def hook_tools(tree: Tree, script: str = "") -> list[HookTool]:
    """At most one each for `format` and `checks`: pre-commit's, or else a hook `script`'s."""
    config = reader_of(tree)(".pre-commit-config.yaml")
    hooks = [
        (name, "".join(_VERSION.findall(block)[:1]))
        for block in _REPOSITORY.split(config)
        for name in _HOOK.findall(block)
    ]
    for program, word in _COMMAND.findall(re.sub("#.*", "", script)):
        hooks.append((f"ruff-{word.strip()}" if program == "ruff" else program, ""))
    found: dict[str, HookTool] = {}
    for name, version in hooks:
        for setting, commands in (("format", _FORMAT), ("checks", _CHECKS)):
            if name in commands:
                found.setdefault(setting, HookTool(setting, commands[name], version))
    return list(found.values())
