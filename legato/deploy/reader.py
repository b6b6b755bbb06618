"""YAML text to a `Node` tree. No tag is constructed, and aliases may not expand past the size limit."""

import codecs
import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from legato.deploy.tree import Node, join_key
from legato.errors import ConfigurationError

SIZE_VARIABLE = "LEGATO_MAX_DEPLOY_BYTES"
MAX_DEPTH = 32
_NULLS = ("", "~", "null", "Null", "NULL")
_HARMLESS_TAGS = {
    f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "null", "seq", "map")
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
        root = _Loader(text, source, numbered).document()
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
    _check_depth(node, depth)
    value = node.value
    if isinstance(value, dict):
        value = {name: label(entry, join_key(key, name), depth + 1) for name, entry in value.items()}
    elif isinstance(value, list):
        value = [label(item, f"{key}[{index}]", depth + 1) for index, item in enumerate(value)]
    return Node(value, node.source, node.line, key)


class _Loader(yaml.BaseLoader):
    """PyYAML composes the document's nodes, and this class converts them to ours."""

    def __init__(self, text: str, source: str, numbered: bool) -> None:
        super().__init__(text)
        self._source, self._numbered = source, numbered
        self._bytes_left = size_limit()
        self._depth = 0

    def document(self) -> Node:
        roots = [self._convert(self.get_node(), 0) for _ in iter(self.check_node, False)]
        roots = [root for root in roots if root.value is not None]
        if not roots:
            raise Node(None, self._source).fault("is empty; the shortest deploy file is `pipeline: NAME`")
        if len(roots) > 1:
            raise roots[1].fault("a second YAML document starts here; remove the `---` above it")
        return roots[0]

    def compose_node(self, parent: yaml.Node | None, index: Any) -> Any:
        """PyYAML alone would allow a value that contains itself, and would recurse without a limit."""
        event = self.peek_event()  # type: ignore[no-untyped-call]
        if not isinstance(event, yaml.AliasEvent):
            self.anchors.pop(event.anchor, None)  # YAML allows a name to be used again
        elif event.anchor not in self.anchors or self.anchors[event.anchor].end_mark is None:
            raise self._place(event).fault(
                f"the alias *{event.anchor} must come after the whole of the value marked &{event.anchor}"
            )
        _check_depth(self._place(event), self._depth)
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node

    def _place(self, written: Any) -> Node:
        return Node(None, self._source, written.start_mark.line + 1 if self._numbered else None)

    def _convert(self, written: Any, depth: int) -> Node:
        node, value = self._place(written), written.value
        if written.tag not in _HARMLESS_TAGS:
            raise node.fault(f"the YAML tag '{written.tag}' is not allowed; write a plain value")
        _check_depth(node, depth)
        self._bytes_left -= 1 + (len(value) if isinstance(value, str) else 0)
        if self._bytes_left < 0:
            raise too_large(node, " once its aliases are expanded")
        if isinstance(written, yaml.ScalarNode):
            return node.holding(_text(value, node)) if written.style or value not in _NULLS else node
        if isinstance(written, yaml.SequenceNode):
            return node.holding([self._convert(item, depth + 1) for item in value])
        return node.holding(_mapping([[self._convert(part, depth + 1) for part in pair] for pair in value]))


def _text(value: str, node: Node) -> str:
    """JSON escapes an emoji as a surrogate pair, which PyYAML leaves as two characters."""
    try:
        return value.encode("utf-16", "surrogatepass").decode("utf-16").strip()
    except UnicodeDecodeError as error:
        raise node.fault("holds half of a character as a `\\u` escape; write the character itself") from error


def _check_depth(node: Node, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise node.fault(f"nested more than {MAX_DEPTH} levels deep")


def _mapping(pairs: list[list[Node]]) -> dict[str, Node]:
    merged: dict[str, Node] = {}
    entries: dict[str, Node] = {}
    for key, value in pairs:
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
