"""A tool is a function: its docstring and annotations are all that a model is told."""

import inspect
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Generic, TypeVar, get_args, get_origin

from stuart.errors import Refused
from stuart.results import NOT_IN_JSON, Result, ToolResult

if TYPE_CHECKING:
    from pydantic import BaseModel


R = TypeVar("R", bound=Result | ToolResult, covariant=True)


@dataclass(frozen=True)
class ToolInfo:
    """What a caller is told about a tool. `parameters` is a JSON Schema."""

    name: str
    description: str
    parameters: dict[str, Any]
    read_only: bool = field(metadata=NOT_IN_JSON)
    destructive: bool = field(metadata=NOT_IN_JSON)
    idempotent: bool = field(default=False, metadata=NOT_IN_JSON)
    open_world: bool = field(default=False, metadata=NOT_IN_JSON)
    runs_code: bool = field(default=False, metadata=NOT_IN_JSON)


@dataclass(frozen=True)
class Tool(Generic[R]):
    """`function` takes a context, then the arguments, each `Annotated` with its description.

    A tool that has `edits_with` only reads, unless that argument is true. A `destructive` one may
    do more than add. An `open_world` one reaches past the project, even if any of the project's
    code that it runs (`runs_code`) is confined.
    """

    function: Callable[..., R]
    read_only: bool = False
    destructive: bool = False
    edits_with: str = ""
    idempotent: bool = False
    open_world: bool = False
    runs_code: bool = False

    def only_reads(self, arguments: Mapping[str, object]) -> bool:
        return self.read_only or bool(self.edits_with and not arguments.get(self.edits_with))

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def description(self) -> str:
        return " ".join((self.function.__doc__ or "").split())

    @cached_property
    def arguments_model(self) -> "type[BaseModel]":
        from pydantic import ConfigDict, Field, create_model

        fields: dict[str, Any] = {}
        for parameter in list(inspect.signature(self.function).parameters.values())[1:]:
            hint = parameter.annotation
            notes = get_args(hint)[1:] if get_origin(hint) is Annotated else ()
            default = ... if parameter.default is parameter.empty else parameter.default
            description = next((note for note in notes if isinstance(note, str)), None)
            fields[parameter.name] = (hint, Field(default, description=description))
        return create_model(self.name, __config__=ConfigDict(extra="forbid"), **fields)

    @cached_property
    def schema(self) -> dict[str, Any]:
        """JSON Schema with no references, which some servers drop."""
        schema = self.arguments_model.model_json_schema()
        return dict(_inlined(schema, schema.pop("$defs", {})))

    @cached_property
    def bare_schema(self) -> dict[str, Any]:
        """Names and types alone, for a prompt that explains the rest."""
        return _bare(self.schema)

    @property
    def info(self) -> ToolInfo:
        return ToolInfo(
            self.name,
            self.description,
            self.schema,
            read_only=self.read_only,
            destructive=self.destructive,
            idempotent=self.idempotent or self.read_only,
            open_world=self.open_world,
            runs_code=self.runs_code,
        )

    def run(self, context: object, arguments: Mapping[str, object]) -> R | ToolResult:
        """Apply the call whole or not at all. A mistake in it is a result, not an exception."""
        try:
            return self.function(context, **self._validated(arguments))
        except Refused as refusal:
            return ToolResult(False, str(refusal))

    def call(self, context: object, arguments: Mapping[str, object]) -> ToolResult:
        """As `run`, with the result's own fields as JSON."""
        result: Result | ToolResult = self.run(context, arguments)
        if isinstance(result, ToolResult):
            return result
        return ToolResult(result.ok, result.text, result.as_json())

    def _as_meant(self, name: str, value: object) -> object:
        """For a list, models also send its only item, or its JSON."""
        field = self.arguments_model.model_fields.get(name)
        if field is None or get_origin(field.annotation) not in (list, tuple):
            return value
        if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
            with suppress(ValueError, RecursionError):
                value = json.loads(value)
        if isinstance(value, str | dict):
            return [value] if value else []
        return value

    def _validated(self, arguments: Mapping[str, object]) -> dict[str, Any]:
        from pydantic import ValidationError

        # Models send null for an argument that they mean to leave out.
        given = {
            name: self._as_meant(name, value)
            for name, value in arguments.items()
            if value is not None
        }
        try:
            json.dumps(given, ensure_ascii=False, default=str).encode()
            return dict(self.arguments_model.model_validate(given))
        except UnicodeEncodeError:
            problems = "a text holds half of a surrogate pair"
        except ValidationError as error:
            problems = "; ".join(
                f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}"
                for problem in error.errors()[:5]
            )
        expected = ", ".join(self.arguments_model.model_fields)
        raise Refused(f"Wrong arguments ({problems}). Call it as {self.name}({expected}).")


def _inlined(node: Any, definitions: Mapping[str, Any]) -> Any:
    if isinstance(node, list):
        return [_inlined(item, definitions) for item in node]
    if not isinstance(node, dict):
        return node
    if isinstance(reference := node.get("$ref"), str):
        node = {**definitions[reference.rpartition("/")[2]], **node}
    return {
        key: _inlined(value, definitions)
        for key, value in node.items()
        if not (key in ("title", "$ref") and isinstance(value, str))
    }


def _bare(schema: Mapping[str, Any]) -> dict[str, Any]:
    bare = {key: schema[key] for key in ("type", "enum", "required") if key in schema}
    if "items" in schema:
        bare["items"] = _bare(schema["items"])
    if "properties" in schema:
        bare["properties"] = {name: _bare(inner) for name, inner in schema["properties"].items()}
    return bare
