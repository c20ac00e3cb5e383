"""A SIMD number type for Numba: eight trials side by side, with the operators and functions of NumPy.

Numba does not vectorise a floating-point maximum, or a walk down eight columns at once, without `fastmath`,
which would break exact ties. `Vector` states the vectors outright; LLVM maps them to whatever the CPU has.
Unlike NumPy's, `minimum(a, b)` and `maximum(a, b)` give `b` where either is NaN.
"""

import ctypes
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike

from pbo_vbt.core.metric import add
from pbo_vbt.core.survey import multiply_add

WIDTH = 8
_INT32 = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), WIDTH))


def padded(summaries: np.ndarray) -> np.ndarray:
    """A copy of pieces x fields x trials, filled up with zeros to whole vectors."""
    out = aligned((*summaries.shape[:2], whole_vectors(summaries.shape[2])))
    out[..., : summaries.shape[2]], out[..., summaries.shape[2] :] = summaries, 0
    return out


def aligned(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> np.ndarray:
    """An uninitialised array that starts on a cache line, so that no load of a vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + 64, np.uint8)
    address = ctypes.addressof(ctypes.c_char.from_buffer(memory.data))
    return np.ndarray(shape, dtype, memory, offset=-address % 64)


def whole_vectors(n: int) -> int:
    return -(-n // WIDTH) * WIDTH


def _vector(builder: Any, scalars: list[Any]) -> Any:
    vector = ir.Constant(ir.VectorType(scalars[0].type, WIDTH), ir.Undefined)
    for i, scalar in enumerate(scalars):
        vector = builder.insert_element(vector, scalar, _INT32(i))
    return vector


def _shuffle(builder: Any, a: Any, b: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_INT32, WIDTH), picks))


def _spread(context: Any, builder: Any, value: Any, kind: Any, dtype: Any) -> Any:
    """Pass a vector through; repeat a scalar."""
    if isinstance(kind, Vector):
        return value
    return _vector(builder, [context.cast(builder, value, kind, dtype)] * WIDTH)


def _number_type(kinds: Any) -> Any:
    return next((k.dtype for k in kinds if isinstance(k, Vector) and k.dtype != types.boolean), types.float64)


def _elementwise(function: Any, emit: Callable[..., Any], arity: int = 2, gives_mask: bool = False) -> None:
    """Teach Numba `function` on vectors, with scalars mixed in."""

    def result(*kinds: Any) -> Vector | None:
        if not any(isinstance(kind, Vector) for kind in kinds):
            return None
        return Vector(types.boolean if gives_mask else _number_type(kinds))

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        dtype = _number_type(signature.args)
        operands = zip(values, signature.args, strict=True)
        return emit(builder, *(_spread(context, builder, value, kind, dtype) for value, kind in operands))

    typers = [lambda a: result(a), lambda a, b: result(a, b), lambda a, b, c: result(a, b, c)]
    type_callable(function)(lambda _: typers[arity - 1])
    lower_builtin(function, Vector, *[types.Any] * (arity - 1))(lower)
    if arity == 2:
        lower_builtin(function, types.Number, Vector)(lower)


def _call(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *operands: Any) -> Any:
        vector = operands[0].type
        symbol = f"llvm.{name}.v{WIDTH}{vector.element.intrinsic_name}"
        kind = ir.FunctionType(vector, [vector] * len(operands))
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, symbol), operands)

    return emit


def _compare(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(sign, a, b)


def _pick(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(sign, a, b), a, b)


for _sign, _name in {"<": "lt", "<=": "le", "==": "eq", "!=": "ne", ">=": "ge", ">": "gt"}.items():
    _elementwise(getattr(operator, _name), _compare(_sign), gives_mask=True)
_elementwise(operator.add, ir.IRBuilder.fadd)
_elementwise(operator.sub, ir.IRBuilder.fsub)
_elementwise(operator.mul, ir.IRBuilder.fmul)
_elementwise(operator.truediv, ir.IRBuilder.fdiv)
_elementwise(operator.neg, ir.IRBuilder.fneg, arity=1)
_elementwise(abs, _call("fabs"), arity=1)
_elementwise(np.abs, _call("fabs"), arity=1)
_elementwise(np.sqrt, _call("sqrt"), arity=1)
_elementwise(np.copysign, _call("copysign"))
_elementwise(np.minimum, _pick("<"))
_elementwise(np.maximum, _pick(">"))
_elementwise(np.where, ir.IRBuilder.select, arity=3)
_elementwise(multiply_add, _call("fmuladd"), arity=3)


@type_callable(add)
def _type_add(_: Any) -> Any:
    return lambda a, b: a


@lower_builtin(add, types.UniTuple, types.UniTuple)
def _lower_add(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    a, b = (cgutils.unpack_tuple(builder, value) for value in values)
    plus = builder.add if isinstance(a[0].type.element, ir.IntType) else builder.fadd
    return context.make_tuple(builder, signature.return_type, list(map(plus, a, b)))


@intrinsic
def choose(_: Any, mask: Any, a: Any, b: Any) -> Any:
    """`np.where` for tuples of vectors."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        masks = [values[0]] * a.count
        fields = map(builder.select, masks, *(cgutils.unpack_tuple(builder, value) for value in values[1:]))
        return context.make_tuple(builder, a, list(fields))

    return a(mask, a, b), emit


@intrinsic
def fill(_: Any, value: Any, array: Any) -> Any:
    """Repeat a number, or each of a tuple of numbers, in vectors of the array's precision."""
    wide = Vector(array.dtype)
    result = types.UniTuple(wide, value.count) if isinstance(value, types.UniTuple) else wide

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        if result is wide:
            return _spread(context, builder, values[0], value, array.dtype)
        numbers = cgutils.unpack_tuple(builder, values[0])
        fields = [_spread(context, builder, number, value.dtype, array.dtype) for number in numbers]
        return context.make_tuple(builder, result, fields)

    return result(value, array), emit


def _pointer(context: Any, builder: Any, kind: Any, value: Any, indices: list[Any]) -> Any:
    array = context.make_array(kind)(context, builder, value)
    return cgutils.get_item_pointer(context, builder, kind, array, indices)


def _vector_pointer(context: Any, builder: Any, kind: Any, value: Any, indices: list[Any]) -> Any:
    vector = context.get_value_type(Vector(kind.dtype))
    return builder.bitcast(_pointer(context, builder, kind, value, indices), vector.as_pointer())


def _field_pointers(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    kind, *_, fields = signature.args
    array, row, column, _ = values
    return [
        _vector_pointer(context, builder, kind, array, [row, row.type(f), column])
        for f in range(fields.count)
    ]


@intrinsic
def load(_: Any, array: Any, row: Any, column: Any, like: Any) -> Any:
    """`array[row, :, column : column + WIDTH]` as a tuple of vectors, with as many fields as `like`."""
    result = types.UniTuple(Vector(array.dtype), like.count)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointers = _field_pointers(context, builder, signature, values)
        return context.make_tuple(builder, result, [builder.load(p, align=2) for p in pointers])

    return result(array, types.intp, types.intp, like), emit


@intrinsic
def store(_: Any, array: Any, row: Any, column: Any, fields: Any) -> Any:
    """The reverse of `load`. Rounds to the array's precision."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vector = context.get_value_type(Vector(array.dtype))
        pointers = _field_pointers(context, builder, signature, values)
        for field, pointer in zip(cgutils.unpack_tuple(builder, values[3]), pointers, strict=True):
            builder.store(builder.fptrunc(field, vector), pointer, align=2)

    return types.none(array, types.intp, types.intp, fields), emit


@intrinsic
def gather(_: Any, matrix: Any, row: Any, columns: Any, start: Any) -> Any:
    """`matrix[row, columns[start : start + WIDTH]]` as a float64 vector."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        cells = []
        for i in range(WIDTH):
            at = builder.add(values[3], values[3].type(i))
            column = builder.load(_pointer(context, builder, columns, values[2], [at]))
            cell = builder.load(_pointer(context, builder, matrix, values[0], [values[1], column]))
            cells.append(context.cast(builder, cell, matrix.dtype, types.float64))
        return _vector(builder, cells)

    return Vector(types.float64)(matrix, types.intp, columns, types.intp), emit


@intrinsic
def adjacent(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """`matrix[row, column : column + WIDTH]` as a float64 vector, where those are adjacent in memory."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        cells = builder.load(_vector_pointer(context, builder, matrix, values[0], list(values[1:])), align=4)
        return builder.fpext(cells, context.get_value_type(Vector(types.float64)))

    return Vector(types.float64)(matrix, types.intp, types.intp), emit


@intrinsic
def signs(_: Any, wide: Any) -> Any:
    """An integer with one bit for each element, set where its sign is minus, or where a mask holds."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        minus = values[0]
        if wide.dtype != types.boolean:
            integers = ir.VectorType(ir.IntType(wide.dtype.bitwidth), WIDTH)
            minus = builder.icmp_signed("<", builder.bitcast(minus, integers), integers(None))
        return builder.zext(builder.bitcast(minus, ir.IntType(WIDTH)), ir.IntType(64))

    return types.int64(wide), emit


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    return bits(bits), lambda _, builder, __, values: builder.ctpop(*values)


@intrinsic
def first_bit(_: Any, bits: Any) -> Any:
    return bits(bits), lambda _, builder, __, values: builder.cttz(*values, cgutils.true_bit)


def _reduction(combine: Callable[..., Any]) -> Any:
    def reduce(_: Any, wide: Any) -> Any:
        def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
            vector, step = values[0], WIDTH
            while step := step // 2:
                swapped = _shuffle(builder, vector, vector, [i ^ step for i in range(WIDTH)])
                vector = combine(builder, vector, swapped)
            return builder.extract_element(vector, _INT32(0))

        return wide.dtype(wide), emit

    return intrinsic(reduce)


highest = _reduction(_pick(">"))
lowest = _reduction(_pick("<"))
