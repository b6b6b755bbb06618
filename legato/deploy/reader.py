"""YAML text to a `Node` tree. No tag is constructed, and aliases are weighed before they are expanded."""

import codecs
import json
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import yaml

from legato.deploy.tree import Node, join_key
from legato.errors import ConfigurationError

SIZE_VARIABLE = "LEGATO_MAX_DEPLOY_BYTES"
MAX_DEPTH = 32
_NULLS = ("", "~", "null", "Null", "NULL")
_HARMLESS_TAGS = {
    None,
    *(f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "null", "seq", "map")),
}


def size_limit() -> int:
    text = os.environ.get(SIZE_VARIABLE) or str(1 << 20)
    if not text.isdecimal():
        raise ConfigurationError(f"{SIZE_VARIABLE} must be a number of bytes, not '{text}'")
    return int(text)


def too_large(node: Node, when: str = "") -> ConfigurationError:
    return node.fault(f"larger than the limit of {size_limit():,} bytes{when}; {SIZE_VARIABLE} raises it")


def read_file(path: Path) -> Node:
    whole = Node(None, str(path))
    try:
        with path.open("rb") as file:
            data = file.read(size_limit() + 1)
    except OSError as error:
        raise whole.fault(f"cannot be read: {error.strerror}") from error
    if len(data) > size_limit():
        raise too_large(whole)
    return _parse(_decode(data, str(path)), str(path))


def read_json(text: str, flag: str) -> Node:
    try:
        # JSON is YAML, once it is rid of tabs.
        compact = json.dumps(json.loads(text), ensure_ascii=False)
    except (ValueError, RecursionError) as error:
        raise ConfigurationError(
            f"""{flag}: not valid JSON ({error}); it looks like '{{"0": {{"max_num_seqs": 4}}}}'"""
        ) from error
    return _parse(compact, flag, numbered=False)


def _decode(data: bytes, source: str) -> str:
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Node(None, source, line).fault("not UTF-8 text; save the file as UTF-8") from error
    # Text pasted from a web page is often indented with no-break spaces.
    return text.replace("\u00a0", " ")


def _parse(text: str, source: str, numbered: bool = True) -> Node:
    try:
        root = _Composer(yaml.parse(text, yaml.SafeLoader), source, numbered).document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_fault(error, source) from error
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise Node(None, source, line).fault("holds a control character; save it as UTF-8 text") from error
    return label(root, "")


def _syntax_fault(error: yaml.MarkedYAMLError, source: str) -> ConfigurationError:
    problem = str(error.problem)
    mark = error.problem_mark
    if "'\\t'" in problem:
        fix = "use spaces, not tabs"
    elif "'`'" in problem:
        fix = "remove the Markdown fence"
    elif error.context_mark and ("quoted scalar" in str(error.context) or "flow" in str(error.context)):
        mark, fix = error.context_mark, "close the quote or bracket that opens on this line"
    else:
        fix = "check the indentation and the colons, here and on the line above"
    return Node(None, source, mark.line + 1 if mark else None).fault(f"not valid YAML ({problem}); {fix}")


def label(node: Node, key: str, depth: int = 0) -> Node:
    """A copy in which every node knows its path, and none is shared."""
    if depth > MAX_DEPTH:
        raise node.fault(f"nested more than {MAX_DEPTH} levels deep")
    value = node.value
    if isinstance(value, dict):
        value = {name: label(entry, join_key(key, name), depth + 1) for name, entry in value.items()}
    elif isinstance(value, list):
        value = [label(item, f"{key}[{index}]", depth + 1) for index, item in enumerate(value)]
    return Node(value, node.source, node.line, key)


class _Composer:
    def __init__(self, events: Iterator[yaml.Event], source: str, numbered: bool) -> None:
        self._events = events
        self._source = source
        self._numbered = numbered
        self._anchors: dict[str, tuple[Node, int]] = {}
        self._limit = size_limit()
        self._size = 0
        """Bytes so far, had every alias been written out."""

    def document(self) -> Node:
        roots = [
            self._node(next(self._events), 0)
            for event in self._events
            if isinstance(event, yaml.DocumentStartEvent)
        ]
        roots = [root for root in roots if root.value is not None]
        if not roots:
            raise Node(None, self._source).fault("is empty; the shortest deploy file is `pipeline: NAME`")
        if len(roots) > 1:
            raise roots[1].fault("a second YAML document starts here; remove the `---` above it")
        return roots[0]

    def _node(self, event: yaml.Event, depth: int) -> Node:
        line = event.start_mark.line + 1 if self._numbered and event.start_mark else None
        node = Node(None, self._source, line)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), node)
        assert isinstance(event, yaml.ScalarEvent | yaml.CollectionStartEvent)
        if event.tag not in _HARMLESS_TAGS:
            raise node.fault(f"the YAML tag '{event.tag}' is not allowed; write a plain value")
        if depth > MAX_DEPTH:
            raise node.fault(f"nested more than {MAX_DEPTH} levels deep")
        size_before = self._size
        if isinstance(event, yaml.ScalarEvent):
            self._size += len(event.value.encode(errors="replace"))
            if event.style or event.value not in _NULLS:
                node = node.holding(event.value.strip())
        elif isinstance(event, yaml.SequenceStartEvent):
            node = node.holding(list(self._children(depth)))
        else:
            node = node.holding(self._mapping(self._children(depth)))
        self._size += 1
        if event.anchor:
            self._anchors[event.anchor] = node, self._size - size_before
        return node

    def _alias(self, anchor: str, here: Node) -> Node:
        if anchor not in self._anchors:
            raise here.fault(f"the alias *{anchor} must come after the whole of the value marked &{anchor}")
        node, size = self._anchors[anchor]
        self._size += size
        if self._size > self._limit:
            raise too_large(here, " once its aliases are expanded")
        return node

    def _children(self, depth: int) -> Iterator[Node]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield self._node(event, depth + 1)

    def _mapping(self, children: Iterator[Node]) -> dict[str, Node]:
        merged: dict[str, Node] = {}
        entries: dict[str, Node] = {}
        for key, value in zip(children, children, strict=True):
            if not isinstance(key.value, str):
                raise key.fault("a key must be a plain word")
            if key.value == "<<":
                for other in value.value if isinstance(value.value, list) else [value]:
                    merged = other.entries() | merged
            elif key.value in entries:
                first = entries[key.value].line
                raise replace(key, key=key.value).fault(f"already set on line {first}; remove one of the two")
            else:
                entries[key.value] = replace(value, line=key.line)
        return merged | entries
