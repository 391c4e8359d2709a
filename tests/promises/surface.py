"""What a program can rely on, as text: one line for each thing that could be taken away."""

import dataclasses
import inspect
from importlib import import_module

import typer

import stuart
from stuart.cli.run import app
from stuart.settings import KEYS
from stuart.tools.registry import TOOLS

# Documented, or received by a documented callback, although they are not in `stuart.__all__`.
OTHER_NAMES = {
    "stuart.langchain": ["tools"],
    "stuart.mcp": ["serve", "INSTRUCTIONS"],
    "stuart.agent.events": ["PlanProgress", "Remark", "Replied", "ToolUsed", "TurnStarted"],
}
# Only the names themselves are listed for these: their members are listed under `stuart`.
SECOND_HOMES = {
    "stuart.errors": ["StuartError", "Refused", "ModelError"],
    "stuart.events": ["Event", "Notice", "Progress", "SuiteRan"],
    "stuart.project": ["Project"],
}


def command_line():
    group = typer.main.get_command(app)
    for name, command in {"stuart": group, **group.commands}.items():
        yield f"command {name}"
        arguments = [param for param in command.params if param.param_type_name == "argument"]
        yield from (f"command {name} argument {at + 1}" for at in range(len(arguments)))
        for param in command.params:
            if param not in arguments:
                value = "" if param.is_flag else " VALUE"
                yield from (f"command {name} {flag}{value}" for flag in param.opts)
        yield f"command {name} requires {sum(param.required for param in command.params)}"


def tools():
    for name, tool in TOOLS.items():
        yield f"tool {name} requires ({', '.join(tool.schema.get('required', ()))})"
        for parameter, schema in tool.schema["properties"].items():
            yield f"tool {name} {parameter}: {schema['type']}"
            yield from (f"tool {name} {parameter} = {choice}" for choice in schema.get("enum", ()))


def settings():
    return (f"setting {key}" for key in KEYS)


def importable_names():
    for module, names in SECOND_HOMES.items():
        yield from (f"name {module}.{name}" for name in vars(import_module(module)).keys() & names)
    for module, names in {"stuart": stuart.__all__, **OTHER_NAMES}.items():
        for name in names:
            value = getattr(import_module(module), name)
            yield f"name {module}.{name}"
            if inspect.isclass(value):
                yield from _members(f"{module}.{name}", value)
            elif inspect.isfunction(value):
                yield from _parameters(f"{module}.{name}", value)


def _members(name, cls):
    own = [base for base in cls.__mro__ if base.__module__.startswith("stuart")]
    members = {key for base in own for key in (*vars(base), *inspect.get_annotations(base))}
    # Only Stuart makes results, so how they are made is no part of the interface.
    is_result = issubclass(cls, (stuart.Result, stuart.DemoResult))
    for member in members - {"of", "nothing"}:
        if not member.startswith("_") or member in ("__enter__", "__exit__"):
            yield f"name {name}.{member}"
            if inspect.isroutine(method := getattr(cls, member, None)) and member[0] != "_":
                yield from _parameters(f"{name}.{member}", method)
    if dataclasses.is_dataclass(cls) and not is_result:
        yield from _parameters(name, cls)


def _parameters(name, function):
    declared = inspect.signature(function).parameters.values()
    parameters = [parameter for parameter in declared if parameter.name != "self"]
    for position, parameter in enumerate(parameters, 1):
        if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            yield f"parameter {name} {position}: {parameter.name}"
        if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            yield f"parameter {name} {parameter.name}="
        if parameter.kind is parameter.VAR_KEYWORD:
            yield f"parameter {name} **"
    required = (
        parameter.name
        for parameter in parameters
        if parameter.default is parameter.empty and parameter.kind is not parameter.VAR_KEYWORD
    )
    yield f"parameter {name} requires ({', '.join(required)})"


def declared():
    """All but the JSON fields, which only a run can show."""
    return {*command_line(), *tools(), *settings(), *importable_names()}
