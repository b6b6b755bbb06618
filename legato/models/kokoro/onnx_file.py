"""Reads an ONNX file's nodes at once, and each tensor only when it is asked for.

`onnx.load` would hold the whole file in memory twice, in both stages, though each needs a part of it.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from legato.cpu.layers import Floats

_VARINT, _BYTES = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}  # by protobuf's other wire types


class OnnxFile:
    """Raises `ValueError` for a file that is damaged, and `OSError` for one that cannot be read."""

    def __init__(self, path: Path) -> None:
        self._path, graph = path, onnx.GraphProto
        self.nodes: list[onnx.NodeProto] = []
        self._tensors: dict[str, tuple[onnx.TensorProto, range]] = {}  # each with the place of its numbers
        with path.open("rb") as file:
            try:
                for number, _, value in list(_fields(file, range(path.stat().st_size))):
                    for part, _, place in _fields(file, value) if number == _GRAPH else ():
                        if part == graph.NODE_FIELD_NUMBER:
                            self.nodes.append(onnx.NodeProto.FromString(_read(file, place)))
                        elif part == graph.INITIALIZER_FIELD_NUMBER:
                            self._add_tensor(file, place)
            except DecodeError as error:
                raise ValueError("it is damaged") from error

    def __contains__(self, name: str) -> bool:
        return name in self._tensors

    def names(self) -> list[str]:
        return list(self._tensors)

    def tensor(self, name: str) -> Floats:
        header, place = self._tensors[name]
        if header.data_type != onnx.TensorProto.FLOAT:
            raise ValueError(f"{name} is not float32")
        numbers = np.fromfile(self._path, "<f4", len(place) // 4, offset=place.start) if place else None
        tensor = np.array(header.float_data, np.float32) if numbers is None else numbers
        if not np.isfinite(tensor).all():
            raise ValueError(f"{name} holds numbers that are not finite")
        return tensor.reshape(tuple(header.dims))

    def _add_tensor(self, file: BinaryIO, place: range) -> None:
        header, numbers = b"", range(0)
        for number, whole, value in _fields(file, place):
            if number == onnx.TensorProto.RAW_DATA_FIELD_NUMBER:
                numbers = value
            else:
                header += _read(file, whole)
        tensor = onnx.TensorProto.FromString(header)
        self._tensors[tensor.name] = (tensor, numbers)


_GRAPH = onnx.ModelProto.GRAPH_FIELD_NUMBER


def _fields(file: BinaryIO, message: range) -> Iterator[tuple[int, range, range]]:
    """Each field of a protobuf message: its number, its bytes in the file, and those of its value."""
    start = message.start
    while start < message.stop:
        file.seek(start)
        number, kind = divmod(_varint(file), 8)
        if kind not in (_VARINT, _BYTES, *_FIXED_BYTES):
            raise DecodeError
        size = _FIXED_BYTES.get(kind) or _varint(file) * (kind == _BYTES)
        value = range(file.tell(), file.tell() + size)
        if not number or value.stop > message.stop:
            raise DecodeError
        yield number, range(start, value.stop), value
        start = value.stop


def _varint(file: BinaryIO) -> int:
    value = 0
    for shift in range(0, 70, 7):
        if not (byte := file.read(1)):
            break
        value |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return value
    raise DecodeError


def _read(file: BinaryIO, place: range) -> bytes:
    file.seek(place.start)
    return file.read(len(place))
