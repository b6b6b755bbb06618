"""Turns the table of operations into an OpenAPI document.

FastAPI's own generator would know nothing of them: the routes parse their input and stream their output.
"""

import functools
import re
from typing import Any

from pydantic import TypeAdapter

from legato.version import VERSION
from legato_gateway.api.json_input import Message
from legato_gateway.api.openapi.operations import JSON, OPERATIONS, Operation
from legato_gateway.api.server.guard import OPEN_PATHS

Schema = dict[str, Any]
_KEYS = {
    "bearer": {"type": "http", "scheme": "bearer"},
    **{name: {"type": "apiKey", "in": "header", "name": name} for name in ("x-api-key", "xi-api-key")},
}


@functools.cache
def openapi_document() -> Schema:
    paths: dict[str, Schema] = {}
    messages: Schema = {}
    for vendor, (error, operations) in OPERATIONS.items():
        for route, operation in operations.items():
            method, path = route.lower().split()
            paths.setdefault(path, {})[method] = {
                "operationId": "_".join(re.findall(r"\w+", route.lower())),
                "tags": [vendor],
                **_describe(path, operation, operation.error or error, messages),
            }
    about = "Unknown fields are ignored, and replies may gain fields. The WebSockets are not described here."
    return {
        "openapi": "3.1.0",
        "info": {"title": "Legato", "version": VERSION, "description": about},
        "paths": paths,
        "components": {"schemas": messages, "securitySchemes": _KEYS},
    }


def _describe(path: str, operation: Operation, error: Any, messages: Schema) -> Schema:
    if isinstance(operation.query, str):
        query = {operation.query: {"type": "string"}}
    else:
        query = _message(operation.query, messages)["properties"] if operation.query else {}
    failure = {"description": "An error", "content": {JSON: {"schema": _shape(error)}}}
    replies = {kind: {"schema": _shape(shape)} if shape else {} for kind, shape in operation.replies.items()}
    success = (
        {"200": {"description": "Success", "content": replies}}
        if replies
        else {"204": {"description": "Done"}}
    )
    described: Schema = {
        "summary": operation.summary,
        "parameters": [
            *(
                {"name": name, "in": "path", "required": True, "schema": {"type": "string", "minLength": 1}}
                for name in re.findall(r"{(\w+)}", path)
            ),
            *({"name": name, "in": "query", "schema": schema} for name, schema in query.items()),
        ],
        "responses": success | {"4XX": failure, "5XX": failure},
        # A server without keys needs none.
        "security": [] if path in OPEN_PATHS else [*({name: []} for name in _KEYS), {}],
    }
    if operation.body:
        body = _message(operation.body, messages)
        if operation.file:
            body["properties"][operation.file] = {"type": "string", "format": "binary"}
        kind = "multipart/form-data" if operation.file else JSON
        described["requestBody"] = {"required": "required" in body, "content": {kind: {"schema": body}}}
    return described


def _message(kind: type[Message], messages: Schema) -> Schema:
    """The schema of a class that parses a route's input. Those that it refers to go into `messages`."""
    schema = kind.model_json_schema(ref_template="#/components/schemas/{model}")
    messages |= schema.pop("$defs", {})
    return schema


def _shape(shape: Any) -> Schema:
    """The schema of a reply's shape, as `operations` writes those."""
    match shape:
        case dict():
            return {
                "type": "object",
                "properties": {name.removesuffix("?"): _shape(value) for name, value in shape.items()},
                "required": [name for name in shape if not name.endswith("?")],
            }
        case list():
            return {"type": "array", "items": _shape(shape[0])}
        case tuple():
            return {"anyOf": [_shape(choice) for choice in shape]}
    return TypeAdapter(shape).json_schema()
