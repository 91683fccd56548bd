"""Holds a call to the schema that the request gave its tool, which may be narrower than the catalogue's."""

from jsonschema import Draft202012Validator
from referencing import Registry

from trodden.recall import ToolCall
from trodden.values import Json


def allows(tools: Json, call: ToolCall) -> bool:
    for tool in tools:
        definition = tool.get("function", tool)
        schema = definition.get("parameters") or definition.get("input_schema")
        if definition.get("name") == call.name and schema:
            # A strict schema requires every argument, and lets the optional ones be null.
            arguments = dict.fromkeys(schema.get("required", ())) | call.arguments
            # Without a registry of its own, it would fetch any URL that a schema refers to.
            return Draft202012Validator(schema, registry=Registry()).is_valid(arguments)
    return True
