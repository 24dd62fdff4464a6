"""Turning a function from a `Call` and typed `args` to a typed result into an MCP tool.

The tool's description is the function's docstring, and its schemas come from the signature. A
docstring on one of those types would appear in the schema too.
"""

import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any, get_type_hints

import msgspec
from msgspec import Meta, Struct

from agentkit.core.errors import UsageError, did_you_mean
from agentkit.core.units import parse_duration
from agentkit.mcp.wording import Wording

_BLANK = (None, "")
_LOCATORS = ("worker_id", "report_file", "log_file", "runtime_dir")
_IDS = ("run", "task", "question", *_LOCATORS)
"""The arguments whose absence selects something else, such as the latest run."""
_WHEN_SHORTENED = {
    "truncated": {"type": "object", "additionalProperties": {"type": "integer"}},
    "full_result_file": {"anyOf": [{"type": "string"}, {"type": "null"}]},
}


def about(description: str, **bounds: Any) -> Meta:
    """Return an argument's description for the schema, with bounds such as `ge=0`."""
    return Meta(description=description, **bounds)


class Arguments(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    working_directory: Annotated[
        str | None,
        about("A folder in the repository. Default: the folder that the server started in."),
    ] = None


def request_fields(args: Arguments) -> dict[str, Any]:
    """Return arguments that include a `timeout` as the fields of the API's request."""
    fields = msgspec.structs.asdict(args)
    del fields["working_directory"]
    if fields["timeout"]:
        fields["timeout"] = parse_duration(fields["timeout"], "timeout")
    return fields


class Tool:
    def __init__(
        self, function: Callable[..., Struct], reword: Wording, *, is_read_only: bool = False
    ) -> None:
        hints = get_type_hints(function)
        self.function = function
        self.name = function.__name__
        self.description = inspect.cleandoc(function.__doc__ or "")
        self.reword = reword
        self.is_read_only = is_read_only
        self._arguments_type: type[Arguments] = hints["args"]
        self.input_schema = _schema(self._arguments_type)
        self.output_schema = _schema(hints["return"])
        for result in self.output_schema.get("anyOf", [self.output_schema]):
            result["properties"] |= _WHEN_SHORTENED

    def parse(self, given: Mapping[str, Any]) -> Arguments:
        """Validate a call's arguments.

        Models write null or "" for an argument that they do not mean to give, so those are ignored,
        also inside lists. But a blank id is refused, unless another argument says what is meant.
        """
        known = self._arguments_type.__struct_fields__
        meant = {}
        for name, value in given.items():
            if name not in known:
                hint = did_you_mean(name, known) or f"its arguments are {', '.join(known)}"
                raise UsageError("usage", f"{self.name} has no argument {name!r}", hint)
            items = value if isinstance(value, list) else [value]
            if any("\0" in str(item) for item in items):
                raise UsageError("usage", f"{self.name}: {name} contains a NUL", "remove it")
            if isinstance(value, list):
                meant[name] = [item for item in value if item not in _BLANK]
            elif value not in _BLANK:
                meant[name] = value
        if meant.keys().isdisjoint((*_LOCATORS, "cursor")):
            self._refuse_blank_ids(given)
        try:
            return msgspec.convert(meant, self._arguments_type, strict=False)
        except msgspec.ValidationError as error:
            raise UsageError("usage", f"{self.name}: {error}", self._hint(str(error))) from None

    def _refuse_blank_ids(self, given: Mapping[str, Any]) -> None:
        blank = [name for name, value in given.items() if name in _IDS and _is_blank(value)]
        if blank:
            hint = "give a value, or leave the argument out"
            raise UsageError("blank-id", f"{self.name}: {', '.join(blank)} must not be blank", hint)

    def _hint(self, error: str) -> str:
        """Return a hint for a validation error: the valid choices, if the argument has any."""
        for name, schema in self.input_schema["properties"].items():
            choices = schema.get("anyOf", [schema])[0].get("enum")
            if choices and error.endswith(f"`$.{name}`"):
                return f"use one of: {', '.join(choices)}"
        return "see the tool's input schema"


def _is_blank(value: object) -> bool:
    return isinstance(value, str) and not value.strip()


def _schema(kind: Any) -> dict[str, Any]:
    """Return the JSON schema of a Struct or a union of Structs, always with the type `object`.

    References are inlined, because not every model's API resolves them.
    """
    structs = getattr(kind, "__args__", (kind,))
    roots, definitions = msgspec.json.schema_components(structs, ref_template="{name}")

    def inlined(node: Any, within: tuple[str, ...] = ()) -> Any:
        if isinstance(node, list):
            return [inlined(item, within) for item in node]
        if not isinstance(node, dict):
            return node
        name = node.get("$ref")
        if name:
            if name in within:  # a task's children are tasks
                return {"type": "object"}
            node = definitions[name] | node
            within = (*within, name)
            del node["$ref"], node["title"]
        return {key: inlined(value, within) for key, value in node.items()}

    schemas: list[dict[str, Any]] = inlined(list(roots))
    if len(schemas) == 1:
        return schemas[0]
    return {"type": "object", "anyOf": schemas}
