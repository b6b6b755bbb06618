"""Reads an ONNX file's nodes at once, and each tensor only when it is asked for.

`onnx.load` would hold the whole file in memory twice, in both stages, though each needs a part of it.
"""

from collections import defaultdict
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from legato.cpu.layers import Floats

# The numbers of the fields in onnx.proto.
_GRAPH = 7
_NODE, _INITIALIZER = 1, 5
_INPUT, _OUTPUT, _NODE_NAME, _OP_TYPE = 1, 2, 3, 4
_DIMS, _DATA_TYPE, _FLOAT_DATA, _TENSOR_NAME, _RAW_DATA = 1, 2, 4, 8, 9

_FLOAT32 = 1
_VARINT, _BYTES, _FIXED_BYTES = 0, 2, {1: 8, 5: 4}  # protobuf's wire types

_Fields = defaultdict[int, list[range]]
"""Where in the file each value of a protobuf message lies, by the number of its field."""


class Node(NamedTuple):
    """One operation of the graph, and the names of the tensors that it reads and makes."""

    op_type: str
    name: str
    input: list[str]
    output: list[str]


class OnnxFile:
    """Raises `ValueError` for a file that is damaged, and `OSError` for one that cannot be read."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with path.open("rb") as file:
            if not (graphs := _fields(file, range(path.stat().st_size))[_GRAPH]):
                raise ValueError("it holds no graph")
            graph = _fields(file, graphs[0])
            self.nodes = [_node(file, _fields(file, place)) for place in graph[_NODE]]
            tensors = (_fields(file, place) for place in graph[_INITIALIZER])
            self._tensors = {"".join(_strings(file, fields[_TENSOR_NAME])): fields for fields in tensors}

    def __contains__(self, name: str) -> bool:
        return name in self._tensors

    def names(self) -> list[str]:
        return list(self._tensors)

    def tensor(self, name: str) -> Floats:
        fields = self._tensors[name]
        with self._path.open("rb") as file:
            shape, kind = (_integers(file, fields[number]) for number in (_DIMS, _DATA_TYPE))
        if kind != [_FLOAT32] or len(places := fields[_RAW_DATA] or fields[_FLOAT_DATA]) != 1:
            raise ValueError(f"{name} is not float32, or its numbers are not in the file")
        tensor = np.fromfile(self._path, "<f4", len(places[0]) // 4, offset=places[0].start)
        if not np.isfinite(tensor).all():
            raise ValueError(f"{name} holds numbers that are not finite")
        return tensor.reshape(shape)


def _node(file: BinaryIO, fields: _Fields) -> Node:
    op_type, name, inputs, outputs = (
        _strings(file, fields[n]) for n in (_OP_TYPE, _NODE_NAME, _INPUT, _OUTPUT)
    )
    return Node("".join(op_type), "".join(name), inputs, outputs)


def _fields(file: BinaryIO, message: range) -> _Fields:
    fields, start = _Fields(list), message.start
    while start < message.stop:
        file.seek(start)
        number, kind = divmod(_varint(file), 8)
        size = _varint(file) if kind == _BYTES else _FIXED_BYTES.get(kind, 0)
        first = file.tell()
        if kind == _VARINT:
            _varint(file)
        start = file.tell() + size
        if not number or kind not in (_VARINT, _BYTES, *_FIXED_BYTES) or start > message.stop:
            raise ValueError("it is damaged or cut short")
        fields[number].append(range(first, start))
    return fields


def _strings(file: BinaryIO, places: list[range]) -> list[str]:
    strings = []
    for place in places:
        file.seek(place.start)
        strings.append(file.read(len(place)).decode())
    return strings


def _integers(file: BinaryIO, places: list[range]) -> list[int]:
    """Of a repeated field, packed or not."""
    integers = []
    for place in places:
        file.seek(place.start)
        while file.tell() < place.stop:
            integers.append(_varint(file))
    return integers


def _varint(file: BinaryIO) -> int:
    value = 0
    for shift in range(0, 70, 7):
        if not (byte := file.read(1)):
            break
        value |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return value
    raise ValueError("it is damaged or cut short")
