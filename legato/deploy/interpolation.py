"""OmegaConf's `${...}`, as far as deploy files use it: other keys of the file, and the environment."""

import os
import re
from dataclasses import replace

from legato.deploy.reader import MAX_DEPTH, label, size_limit, too_large
from legato.deploy.tree import Node, suggest

_REFERENCE = re.compile(r"(?<!\\)\$\{([^${}]*)\}")
_UNCLOSED = re.compile(r"(?<!\\)\$\{")
_ENVIRONMENT = "oc.env:"


def interpolate(root: Node) -> Node:
    return label(_Interpolator(root).resolve(root, ()), "")


class _Interpolator:
    def __init__(self, root: Node) -> None:
        self._root = root
        self._open: list[Node] = []
        """The references being followed, to catch a circle."""
        self._budget = size_limit()

    def resolve(self, node: Node, parents: tuple[Node, ...]) -> Node:
        if self._open:
            self._spend(1 + (len(node.value) if isinstance(node.value, str) else 0))
        inside = (*parents, node)
        if isinstance(node.value, dict):
            return node.holding({name: self.resolve(entry, inside) for name, entry in node.value.items()})
        if isinstance(node.value, list):
            return node.holding([self.resolve(item, inside) for item in node.value])
        if node.value is None or "${" not in node.value:
            return node
        if node in self._open or len(self._open) + len(parents) > MAX_DEPTH:
            raise node.fault("its `${...}` leads back to itself, or through too many others")
        self._open.append(node)
        resolved = self._substitute(node, parents)
        self._open.pop()
        return resolved

    def _spend(self, size: int) -> None:
        self._budget -= size
        if self._budget < 0:
            raise too_large(self._open[0], " once its `${...}` are expanded")

    def _substitute(self, node: Node, parents: tuple[Node, ...]) -> Node:
        def text_of(match: re.Match[str]) -> str:
            value = self._look_up(match[1].strip(), node, parents).value
            if not isinstance(value, str):
                raise node.fault(f"{match[0]} is not a single value, so it cannot be part of a text")
            self._spend(len(value))
            return value

        text = node.text()
        # Innermost first, for `${oc.env:NAME,${other.key}}`.
        for _ in range(MAX_DEPTH):
            if whole := _REFERENCE.fullmatch(text):
                return node.holding(self._look_up(whole[1].strip(), node, parents).value)
            text, count = _REFERENCE.subn(text_of, text)
            if not count:
                break
        if _UNCLOSED.search(text):
            raise node.fault("a `${` is not closed; add the `}`, or write `\\${` for the plain characters")
        return node.holding(text.replace("\\${", "${"))

    def _look_up(self, reference: str, node: Node, parents: tuple[Node, ...]) -> Node:
        if reference.startswith(_ENVIRONMENT):
            return _from_environment(reference.removeprefix(_ENVIRONMENT), node)
        if ":" in reference:
            raise node.fault(f"unknown resolver in ${{{reference}}}; write ${{oc.env:NAME,default}}")
        # One leading dot starts beside the value, and each further one a level up.
        dots = len(reference) - len(reference.lstrip("."))
        if dots > len(parents):
            raise node.fault(f"${{{reference}}} starts above the top of the file; remove a dot")
        trail = parents[: len(parents) - dots + 1] if dots else (self._root,)
        for step in re.findall(r"[^.\[\]]+", reference):
            here = trail[-1]
            if isinstance(here.value, str):
                here = self.resolve(here, trail[:-1])
            children = _children(here)
            if step not in children:
                fix = suggest(step, children, f"for an environment variable write ${{oc.env:{step}}}")
                raise node.fault(f"${{{reference}}} names no key of this file; {fix}")
            trail = (*trail, children[step])
        return self.resolve(trail[-1], trail[:-1])


def _children(node: Node) -> dict[str, Node]:
    if isinstance(node.value, list):
        return {str(index): item for index, item in enumerate(node.value)}
    return node.value if isinstance(node.value, dict) else {}


def _from_environment(arguments: str, node: Node) -> Node:
    name, comma, default = (part.strip() for part in arguments.partition(","))
    if name in os.environ:
        return replace(node, value=os.environ[name])
    if not comma:
        raise node.fault(f"the variable {name} is not set; set it, or write ${{oc.env:{name},DEFAULT}}")
    return replace(node, value=None if default == "null" else default.strip("'\""))
