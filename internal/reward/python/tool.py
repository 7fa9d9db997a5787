"""Describes and calls one function as a tool, for rlpipe's sample stage."""

from __future__ import annotations

import inspect
import json
import re
import types
import typing
from collections.abc import Callable
from typing import Any

from worker import Answer, MisuseError, find_function, invoke

JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", list: "array", dict: "object"}


def schema_of(hint: Any) -> dict[str, Any]:
    """Returns the JSON Schema of a type hint. An unknown type allows any value."""
    origin = typing.get_origin(hint)
    parts = typing.get_args(hint)
    if origin is typing.Literal:
        return {**schema_of(type(parts[0])), "enum": list(parts)}
    if origin in (typing.Union, types.UnionType):
        others = [part for part in parts if part is not type(None)]
        return schema_of(others[0]) if len(others) == 1 else {}
    if origin is list and parts:
        return {"type": "array", "items": schema_of(parts[0])}
    name = JSON_TYPES.get(origin or hint)
    return {"type": name} if name else {}


def describe_tool(function: Callable[..., Any], name: str) -> dict[str, Any]:
    """Returns a tool's schema from its type hints and its docstring in Google's style, as transformers does."""
    summary, *sections = re.split(r"^(?:Args|Returns|Raises):$", inspect.getdoc(function) or "", flags=re.M)
    if not summary.strip():
        raise MisuseError("it needs a docstring, which tells the model what it does")
    args_section = sections[0] if sections else ""
    hints = typing.get_type_hints(function)
    properties = {}
    required = []
    for key, parameter in inspect.signature(function).parameters.items():
        if parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
            continue
        properties[key] = schema_of(hints.get(key))
        # A description is "name (type): text", and goes on over the lines that are indented further.
        found = re.search(rf"^( +){key}(?: \(.*?\))?: *(.*(?:\n\1 +.*)*)", args_section, flags=re.M)
        if found:
            properties[key]["description"] = " ".join(found[2].split())
        if parameter.default is parameter.empty:
            required.append(key)
    parameters = {"type": "object", "properties": properties, "required": required}
    return {"schema": {"name": name, "description": summary.strip(), "parameters": parameters}}


def start(module: types.ModuleType, name: str) -> tuple[dict[str, Any], Answer]:
    """Returns the tool's schema as the first reply, and the function that answers each call."""
    function = find_function(module, name)

    def answer(arguments: dict[str, Any]) -> dict[str, Any]:
        result = invoke(function, arguments)
        return {"result": result if isinstance(result, str) else json.dumps(result, ensure_ascii=False, default=str)}

    return describe_tool(function, name), answer
