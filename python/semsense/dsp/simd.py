"""Loops over vectors of floats, written in Python and compiled for this processor by LLVM.

For the few loops that every sample passes through. numba cannot be told to shuffle a vector's lanes,
and takes seconds to compile. Arithmetic on a `Value` computes nothing: it adds an instruction to its
`Routine`, so Python's own loops are unrolled, and `Routine.loop` makes a real one.
"""

import ctypes
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import binding, ir

_FLOAT, _INDEX, _LANE = ir.FloatType(), ir.IntType(64), ir.IntType(32)
_FUSED = ("contract",)  # a multiplication and an addition may become one instruction
_lock = threading.Lock()


@dataclass(frozen=True)
class Value:
    """An integer, or a vector of float32."""

    builder: ir.IRBuilder
    raw: Any

    def __add__(self, other: "Value | float") -> "Value":
        return self._combine("add", other)

    def __sub__(self, other: "Value | float") -> "Value":
        return self._combine("sub", other)

    def __mul__(self, other: "Value | float") -> "Value":
        return self._combine("mul", other)

    __radd__, __rmul__ = __add__, __mul__

    def shuffle(self, other: "Value", lanes: Sequence[int]) -> "Value":
        """These lanes of the two vectors, which are numbered on from the first into the second."""
        mask = ir.Constant(ir.VectorType(_LANE, len(lanes)), list(lanes))
        return Value(self.builder, self.builder.shuffle_vector(self.raw, other.raw, mask))

    def _combine(self, name: str, other: "Value | float") -> "Value":
        kind = self.raw.type
        if kind == _INDEX:
            return Value(self.builder, getattr(self.builder, name)(self.raw, _index(other)))
        raw = other.raw if isinstance(other, Value) else ir.Constant(kind, [other] * kind.count)
        return Value(self.builder, getattr(self.builder, f"f{name}")(self.raw, raw, flags=_FUSED))


class Routine:
    """A function whose arguments are integers, some of which are addresses of arrays."""

    def __init__(self, arguments: int, lanes: int) -> None:
        self.lanes, self._vector = lanes, ir.VectorType(_FLOAT, lanes)
        self._module, self._tables = ir.Module(), list[np.ndarray]()
        signature = ir.FunctionType(ir.VoidType(), [_INDEX] * arguments)
        function = ir.Function(self._module, signature, "routine")
        self._builder = ir.IRBuilder(function.append_basic_block())
        self.arguments = [self._value(argument) for argument in function.args]

    def table(self, values: np.ndarray) -> Value:
        """The address of a copy of `values`, which lives as long as the compiled function."""
        self._tables.append(aligned(values.size, values.dtype))
        self._tables[-1][:] = values.ravel()
        return self._value(_INDEX(address(self._tables[-1])))

    @contextmanager
    def loop(self, count: Value | int) -> Iterator[Value]:
        """Repeats the body of the `with` for 0 to `count` - 1, which must be at least once."""
        builder, before = self._builder, self._builder.block
        body, after = builder.append_basic_block(), builder.append_basic_block()
        builder.branch(body)
        builder.position_at_end(body)
        index = builder.phi(_INDEX)
        index.add_incoming(_INDEX(0), before)
        yield self._value(index)
        following = builder.add(index, _INDEX(1))
        index.add_incoming(following, builder.block)
        builder.cbranch(builder.icmp_signed("<", following, _index(count)), body, after)
        builder.position_at_end(after)

    def load(self, array: Value, at: Value | int, dtype: Any = np.float32) -> Value:
        """A vector of the numbers from index `at` on. Integers become floats."""
        dtype = np.dtype(dtype)
        if dtype == np.float32:
            return self._value(self._read(array, at, _FLOAT, self._vector))
        kind = ir.IntType(8 * dtype.itemsize)
        convert = self._builder.uitofp if dtype.kind == "u" else self._builder.sitofp
        numbers = self._read(array, at, kind, ir.VectorType(kind, self.lanes))
        return self._value(convert(numbers, self._vector))

    def spread(self, array: Value, at: Value | int) -> Value:
        """One float32, in every lane."""
        one, empty = self._read(array, at, _FLOAT, _FLOAT), self._vector(ir.Undefined)
        first = self._value(self._builder.insert_element(empty, one, _LANE(0)))
        return first.shuffle(first, [0] * self.lanes)

    def look_up(self, array: Value, at: Value | int) -> Value:
        """One int64."""
        return self._value(self._read(array, at, _INDEX, _INDEX))

    def store(self, array: Value, at: Value | int, vector: Value) -> None:
        self._builder.store(vector.raw, self._pointer(array, at, _FLOAT, self._vector), align=1)

    def compile(self) -> Callable[..., None]:
        """The function checks nothing: its caller answers for the arrays' types and lengths."""
        self._builder.ret_void()
        with _lock:
            # In a context of its own, since numba may be compiling on another thread.
            context = binding.create_context()
            module = binding.parse_assembly(str(self._module), context)
            engine = binding.create_mcjit_compiler(module, _this_machine())
            engine.finalize_object()
            signature = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * len(self.arguments))
            function = signature(engine.get_function_address("routine"))
        _kept.append((context, engine, self._tables))
        return function

    def _read(self, array: Value, at: Value | int, element: Any, whole: Any) -> Any:
        return self._builder.load(self._pointer(array, at, element, whole), align=1)

    def _pointer(self, array: Value, at: Value | int, element: Any, whole: Any) -> Any:
        start = self._builder.inttoptr(array.raw, element.as_pointer())
        return self._builder.bitcast(self._builder.gep(start, [_index(at)]), whole.as_pointer())

    def _value(self, raw: Any) -> Value:
        return Value(self._builder, raw)


_kept: list[object] = []  # what compiled functions need, for the life of the process


def _this_machine() -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    try:
        features = binding.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list them on every system; the processor's name implies most
        features = ""
    target = binding.Target.from_triple(binding.get_process_triple())
    return target.create_target_machine(binding.get_host_cpu_name(), features, jit=True)


def aligned(count: int, dtype: Any = np.float32) -> np.ndarray:
    """Zeros that start on a line of the cache."""
    size = count * np.dtype(dtype).itemsize
    room = np.zeros(size + 64, np.uint8)
    return room[-address(room) % 64 :][:size].view(dtype)


def address(array: np.ndarray) -> int:
    if not array.flags.c_contiguous:
        raise ValueError("a compiled routine takes only contiguous arrays")
    return array.ctypes.data


def _index(value: Value | float) -> Any:
    return value.raw if isinstance(value, Value) else _INDEX(value)
