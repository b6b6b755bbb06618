"""Writes one function of LLVM IR. Arithmetic on these values emits an instruction, and computes nothing.

Python's own loops therefore unroll, and `Code.loop` is a loop at run time.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from typing import Any, Generic, NamedTuple, Self, TypeVar, get_type_hints

ROUNDER = 1.5 * 2**23
"""Adding it to a small float32 rounds that to a whole number, which is then in the sum's low bits."""


@dataclass(frozen=True, eq=False)
class Value:
    code: Code
    type: str
    name: str

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def _emit(self, instruction: str) -> Self:
        return type(self)(self.code, self.type, self.code.emit(instruction))


class Int(Value):
    """An integer in the function that is being written."""

    def _binary(self, operation: str, other: Int | int) -> Int:
        return self._emit(f"{operation} {self}, {self.code.integer(other).name}")

    def _compare(self, relation: str, other: Int | int) -> Value:
        return Value(self.code, "i1", self._binary(f"icmp {relation}", other).name)

    def __add__(self, other: Int | int) -> Int:
        return self._binary("add", other)

    def __sub__(self, other: Int | int) -> Int:
        return self._binary("sub", other)

    def __mul__(self, other: Int | int) -> Int:
        return self._binary("mul", other)

    def __floordiv__(self, other: Int | int) -> Int:
        """Neither side may be negative, here or in `%`."""
        return self._binary("udiv", other)

    def __mod__(self, other: Int | int) -> Int:
        return self._binary("urem", other)

    def __lt__(self, other: Int | int) -> Value:
        return self._compare("slt", other)

    def __gt__(self, other: Int | int) -> Value:
        return self._compare("sgt", other)

    def equals(self, other: Int | int) -> Value:
        return self._compare("eq", other)

    def divided_up(self, size: Int | int) -> Int:
        return (self + size - 1) // size

    def at_most(self, other: Int | int) -> Int:
        return self.code.select(self < other, self, self.code.integer(other))

    def at_least(self, other: Int | int) -> Int:
        return self.code.select(self > other, self, self.code.integer(other))

    def as_float(self) -> Vector:
        return Vector(self.code, "float", self.code.emit(f"sitofp {self} to float"))


class Vector(Value):
    """A register of float32s or, with the type `float`, one of them."""

    def _like(self, other: Vector | float) -> Vector:
        return other if isinstance(other, Vector) else self.code.constant(other, self.type)

    def _intrinsic(self, name: str, *others: Vector | float) -> Vector:
        suffix = "f32" if self.type == "float" else f"v{self.code.lanes}f32"
        call = self.code.external(f"llvm.{name}.{suffix}", self.type, self, *map(self._like, others))
        return Vector(self.code, self.type, call)

    def __add__(self, other: Vector | float) -> Vector:
        return self._emit(f"fadd {self}, {self._like(other).name}")

    def __sub__(self, other: Vector | float) -> Vector:
        return self._emit(f"fsub {self}, {self._like(other).name}")

    def __mul__(self, other: Vector | float) -> Vector:
        return self._emit(f"fmul {self}, {self._like(other).name}")

    def __truediv__(self, other: Vector | float) -> Vector:
        return self._emit(f"fdiv {self}, {self._like(other).name}")

    def __rtruediv__(self, other: float) -> Vector:
        return self._like(other) / self

    def times_plus(self, factor: Vector | float, term: Vector | float) -> Vector:
        return self._intrinsic("fmuladd", factor, term)

    def at_least(self, other: Vector | float) -> Vector:
        return self._pick("ogt", self._like(other))

    def at_most(self, other: Vector | float) -> Vector:
        return self._pick("olt", self._like(other))

    def _pick(self, relation: str, other: Vector) -> Vector:
        keep = self.code.emit(f"fcmp nnan nsz {relation} {self}, {other.name}")
        return self._emit(f"select nnan nsz {self.type.replace('float', 'i1')} {keep}, {self}, {other}")

    def __abs__(self) -> Vector:
        return self._intrinsic("fabs")

    def sqrt(self) -> Vector:
        return self._intrinsic("sqrt")

    def as_exponent(self) -> Vector:
        """The float whose exponent field is the low bits of this one."""
        bits = self._bits(self.type.replace("float", "i32"))
        shifted = self.code.emit(f"shl {bits}, splat (i32 23)")
        return self._emit(f"bitcast {bits.type} {shifted} to {self.type}")

    def pairs_times_plus(self, factor: Vector, term: Vector) -> Vector:
        """For x86, on bits that are no floats: adds the products of two int16s to each lane's int32."""
        code, lanes = self.code, self.code.lanes
        pairs = [operand._bits(f"<{2 * lanes} x i16>") for operand in (self, factor)]
        total = term._bits(f"<{lanes} x i32>")
        name = "llvm.x86.avx512.pmaddw.d.512" if lanes == 16 else "llvm.x86.avx2.pmadd.wd"
        added = code.emit(f"add {total}, {code.external(name, total.type, *pairs)}")  # fused, given VNNI
        return self._emit(f"bitcast {total.type} {added} to {self.type}")

    def from_integers(self) -> Vector:
        """The floats nearest to the int32s that its bits are."""
        return self._emit(f"sitofp {self._bits(self.type.replace('float', 'i32'))} to {self.type}")

    def _bits(self, kind: str) -> Value:
        return Value(self.code, kind, self.code.emit(f"bitcast {self} to {kind}"))

    def total(self) -> Vector:
        """The sum of the lanes."""
        name, zero = f"llvm.vector.reduce.fadd.v{self.code.lanes}f32", self.code.constant(-0.0, "float")
        return Vector(self.code, "float", self.code.external(name, "float", zero, self, flags="reassoc"))

    def spread(self) -> Vector:
        """One float, in every lane."""
        code, wide = self.code, self.code.vector
        first = code.emit(f"insertelement {wide} poison, {self}, i32 0")
        order = f"<{code.lanes} x i32> zeroinitializer"
        return Vector(code, wide, code.emit(f"shufflevector {wide} {first}, {wide} poison, {order}"))


class Pointer(Value):
    """Offsets count float32s."""

    def __add__(self, offset: Int | int) -> Pointer:
        return self._emit(f"getelementptr float, {self}, {self.code.integer(offset)}")

    def __getitem__(self, offset: Int | int) -> Vector:
        return Vector(self.code, self.code.vector, self._load(self.code.vector, offset))

    def __setitem__(self, offset: Int | int, value: Vector) -> None:
        self.code.lines.append(f"store {value}, {self + offset}, align 4")

    def store_low_halves(self, value: Vector) -> None:
        """Stores the low 16 bits of each lane, in half a vector's room."""
        lanes = self.code.lanes
        halves = self.code.emit(f"trunc {value._bits(f'<{lanes} x i32>')} to <{lanes} x i16>")
        self.code.lines.append(f"store <{lanes} x i16> {halves}, {self}, align 4")

    def one(self, offset: Int | int = 0) -> Vector:
        return Vector(self.code, "float", self._load("float", offset))

    def _load(self, kind: str, offset: Int | int) -> str:
        return self.code.emit(f"load {kind}, {self + offset}, align 4")

    def word(self, index: Int | int) -> Pointer:
        """The address of an int64."""
        return self._emit(f"getelementptr inbounds i64, {self}, {self.code.integer(index)}")

    def read(self, record: type[Record]) -> Record:
        """A `NamedTuple` of `Int`s, `Pointer`s and such tuples, from an int64 for each in order."""
        indices = count()

        def field(kind: Any) -> Any:
            if kind not in (Int, Pointer):
                return kind(*map(field, get_type_hints(kind).values()))
            name = "i64" if kind is Int else "ptr"
            return kind(self.code, name, self.code.emit(f"load {name}, {self.word(next(indices))}"))

        return field(record)

    def prefetch(self) -> None:
        """Into the second level of cache. The address need not be valid."""
        hints = (Value(self.code, "i32", hint) for hint in ("0", "2", "1"))
        self.code.external("llvm.prefetch.p0", "void", self, *hints)

    def fill_from(self, source: Pointer, floats: Int) -> None:
        self.code.external("llvm.memcpy.p0.p0.i64", "void", self, source, floats * 4, self.code.false)

    def clear(self, floats: Int) -> None:
        zero = Value(self.code, "i8", "0")
        self.code.external("llvm.memset.p0.i64", "void", self, zero, floats * 4, self.code.false)

    def increment(self) -> Int:
        """Atomically adds one to an int64, and gives what it held."""
        return Int(self.code, "i64", self.code.emit(f"atomicrmw add {self}, i64 1 acq_rel"))

    def observe(self) -> Int:
        """Reads an int64 that other threads `increment`."""
        return Int(self.code, "i64", self.code.emit(f"load atomic i64, {self} acquire, align 8"))

    def call(self, *arguments: Value) -> None:
        self.code.lines.append(f"call void {self.name}({', '.join(map(str, arguments))})")


Held = TypeVar("Held", bound=Value)
Record = TypeVar("Record", bound=NamedTuple)


class Variable(Generic[Held]):
    """A value that a loop changes. LLVM keeps it in a register."""

    def __init__(self, initial: Held) -> None:
        self._initial, self._place = initial, initial.code.reserve(initial.type)
        self.value = initial

    @property
    def value(self) -> Held:
        return self._initial._emit(f"load {self._initial.type}, {self._place}")

    @value.setter
    def value(self, new: Held) -> None:
        new.code.lines.append(f"store {new}, {self._place}")


class Code:
    """The text of one LLVM function, which its methods append to."""

    def __init__(self, lanes: int) -> None:
        self.lanes, self.vector = lanes, f"<{lanes} x float>"
        self.false = Value(self, "i1", "false")
        self.lines: list[str] = []
        self._arguments: list[Value] = []
        self._stack: list[str] = []
        self._declarations: dict[str, str] = {}
        self._names = map("v{}".format, count())

    def text(self, name: str) -> str:
        whole = '"min-legal-vector-width"="512"'  # or LLVM would split AVX-512's vectors in two
        aligned = 'alignstack(64) "stackrealign"' * (self.lanes > 4)  # or spills would straddle cache lines
        head = f"define void @{name}({', '.join(map(str, self._arguments))}) nounwind {whole} {aligned} {{"
        return "\n".join([*self._declarations.values(), head, *self._stack, *self.lines, "ret void", "}"])

    def argument(self, kind: type[Held]) -> Held:
        self._arguments.append(value := kind(self, "i64" if kind is Int else "ptr", f"%{next(self._names)}"))
        return value

    def emit(self, instruction: str) -> str:
        name = f"%{next(self._names)}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def external(self, name: str, result: str, *arguments: Value, flags: str = "") -> str:
        """Calls one of LLVM's intrinsics, or a function of the C library."""
        self._declarations[name] = f"declare {result} @{name}({', '.join(value.type for value in arguments)})"
        call = f"call {flags} {result} @{name}({', '.join(map(str, arguments))})"
        if result != "void":
            return self.emit(call)
        self.lines.append(call)
        return ""

    def reserve(self, kind: str) -> Pointer:
        name = f"%{next(self._names)}"
        self._stack.append(f"{name} = alloca {kind}")
        return Pointer(self, "ptr", name)

    def write(self, record: tuple[Any, ...]) -> Pointer:
        """Puts a record on the stack, for `Pointer.read`."""
        fields = list(flattened(record))
        place = self.reserve(f"[{len(fields)} x i64]")
        for index, field in enumerate(fields):
            self.lines.append(f"store {field}, {place.word(index)}")
        return place

    def integer(self, value: Int | int) -> Int:
        return value if isinstance(value, Int) else Int(self, "i64", str(value))

    def address(self, value: int) -> Pointer:
        return Pointer(self, "ptr", f"inttoptr (i64 {value} to ptr)")

    def constant(self, value: float, kind: str | None = None) -> Vector:
        (rounded,) = struct.unpack("f", struct.pack("f", value))
        literal = f"0x{struct.pack('>d', rounded).hex()}"
        kind = kind or self.vector
        return Vector(self, kind, literal if kind == "float" else f"splat (float {literal})")

    def select(self, condition: Value, yes: Held, no: Held) -> Held:
        return yes._emit(f"select {condition}, {yes}, {no}")

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        body, after = next(self._names), next(self._names)
        self.lines += [f"br {condition}, label %{body}, label %{after}", f"{body}:"]
        yield
        self.lines += [f"br label %{after}", f"{after}:"]

    def here(self) -> str:
        """A label for `go_to`."""
        label = next(self._names)
        self.lines += [f"br label %{label}", f"{label}:"]
        return label

    def go_to(self, label: str) -> None:
        self.lines += [f"br label %{label}", f"{next(self._names)}:"]

    @contextmanager
    def loop(self, stop: Int | int, *, start: Int | int = 0, step: Int | int = 1) -> Iterator[Int]:
        counter = Variable(self.integer(start))
        with self.when(counter.value < stop):
            top = self.here()
            index = counter.value
            yield index
            counter.value = index + step
            with self.when(counter.value < stop):
                self.go_to(top)


def flattened(record: tuple[Any, ...]) -> Iterator[Any]:
    for field in record:
        yield from flattened(field) if isinstance(field, tuple) else (field,)
