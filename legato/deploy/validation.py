"""Checks nodes against the schema, and words what is wrong as file, line, key and fix."""

import contextlib
import re
from collections.abc import Iterable
from typing import Any, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from legato.deploy.tree import Node, suggest
from legato.errors import ConfigurationError

Section = TypeVar("Section", bound=BaseModel)

_EXPECTED = {
    "int": "must be a whole number",
    "float": "must be a number",
    "finite": "must be a finite number",
    "bool": "must be true or false",
    "string": "must be a single value",
    "dict": "must be a map of `key: value` lines",
    "model": "must be a map of `key: value` lines",
    "missing": "must be given",
    "list": "must be a list, such as [a, b]",
}


def refuse_unknown(node: Node, known: Iterable[str], otherwise: str = "") -> None:
    names = list(known)
    for name, entry in node.entries().items():
        if name not in names:
            raise entry.fault(f"unknown key; {suggest(name, names, otherwise)}")


def parse(section: type[Section], node: Node) -> Section:
    if section.model_config.get("extra") == "forbid":
        refuse_unknown(node, section.model_fields)
    try:
        return section.model_validate(node.plain() or {})
    except ValidationError as error:
        raise _fault(error, node) from error


def parse_value(kind: Any, node: Node) -> Any:
    try:
        return TypeAdapter(kind).validate_python(node.plain())
    except ValidationError as error:
        raise _fault(error, node) from error


def guess_types(value: Any) -> Any:
    """For values that no schema describes: text that reads as a number or a switch becomes one."""
    if isinstance(value, dict):
        return {name: guess_types(entry) for name, entry in value.items()}
    if isinstance(value, list):
        return [guess_types(item) for item in value]
    if not isinstance(value, str):
        return value
    if value.lower() in ("true", "false"):
        return value.lower() == "true"
    if re.fullmatch(r"[-+.\d][-+._\deE]*", value):
        for kind in (int, float):
            with contextlib.suppress(ValueError):
                return kind(value)
    return value


def _fault(error: ValidationError, node: Node) -> ConfigurationError:
    first = error.errors()[0]
    for step in first["loc"]:
        if isinstance(node.value, dict):
            node = node[str(step)]
        elif isinstance(node.value, list) and isinstance(step, int):
            node = node.value[step]
    written = f", not '{node.value[:80]}'" if isinstance(node.value, str) else ""
    if first["type"] == "literal_error":
        choices = re.findall(r"'([^']*)'", first["ctx"]["expected"])
        return node.fault(
            f"unknown value '{str(first['input'])[:80]}'; {suggest(str(first['input']), choices)}"
        )
    if first["type"] == "value_error":
        return node.fault(f"{first['ctx']['error']}{written}")
    problem = _EXPECTED.get(first["type"].split("_")[0]) or first["msg"].replace("Input should", "must")
    return node.fault(f"{problem}{written}")
