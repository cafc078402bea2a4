"""The processor's vector registers, for Numba. Its own vectoriser cannot keep many sums in them at once."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, njit, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import models, register_model
from numpy.typing import NDArray

# From the key of Numba's cache, so that a stored kernel never meets arrays laid out for other vectors.
AVX512 = "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2]
LANES = 16 if AVX512 else 8  # float32 values. LLVM splits a vector that the processor cannot hold
REGISTERS = 32 if AVX512 else 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
intrinsic: Callable[[Any], Callable[..., Any]] = extending.intrinsic  # a call leaves out the typing context


class Vector(types.Type):
    def __init__(self) -> None:
        super().__init__("Vector")


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, _VECTOR)


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """`LANES` values of a contiguous array, from a flat index. No bound is checked."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=4)

    return Vector()(array, types.intp), emit


@intrinsic
def load_one(_: Any, array: Any, index: Any) -> Any:
    """As `load`, with one value in every lane."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return _in_every_lane(
            builder, builder.load(_address(context, builder, array, *values, loaded=ir.FloatType()))
        )

    return Vector()(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, start: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=4)

    return types.none(array, types.intp, vector), emit


@intrinsic
def repeated(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return _in_every_lane(builder, values[0])

    return Vector()(types.float32), emit


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, total: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        fused = ("contract",)
        return builder.fadd(builder.fmul(*values[:2], flags=fused), values[2], flags=fused)

    return Vector()(a, b, total), emit


@intrinsic
def picked(_: Any, flags: Any, start: Any, bit: Any, unset: Any, set_: Any) -> Any:
    """Each lane from one of two vectors, by a bit of its byte in `flags`."""
    kind = ir.VectorType(ir.IntType(8), LANES)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        found = builder.load(_address(context, builder, flags, *values[:2], loaded=kind), align=1)
        wanted = builder.and_(found, _in_every_lane(builder, values[2]))
        return builder.select(builder.icmp_unsigned("==", wanted, kind(None)), *values[3:])

    return Vector()(flags, types.intp, types.uint8, unset, set_), emit


@intrinsic
def registers(_: Any) -> Any:
    """Room on the stack for a vector in each register, which is where constant indices put them."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.bitcast(
            cgutils.alloca_once(builder, ir.ArrayType(_VECTOR, REGISTERS)), ir.FloatType().as_pointer()
        )

    return types.CPointer(types.float32)(), emit


@njit(cache=True, nogil=True)
def aligned(rows: int, columns: int) -> NDArray[np.float32]:
    """Zeros that start on a vector's boundary."""
    room = np.zeros(rows * columns + LANES, np.float32)
    start = -np.int64(room.ctypes.data) // 4 % LANES
    return room[start : start + rows * columns].reshape(rows, columns)


def _in_every_lane(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _address(context: Any, builder: Any, kind: Any, array: Any, start: Any, *, loaded: Any = _VECTOR) -> Any:
    data = context.make_array(kind)(context, builder, array).data if isinstance(kind, types.Array) else array
    return builder.bitcast(builder.gep(data, [start], inbounds=True), loaded.as_pointer())
