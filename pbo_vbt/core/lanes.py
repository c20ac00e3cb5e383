"""A SIMD number type for Numba: eight trials side by side, with the ordinary operators.

Numba does not vectorise a floating-point maximum, or a walk down eight columns at once, without `fastmath`,
which would break exact ties. `Lanes` states the vectors outright; LLVM maps them to whatever the CPU has.
`where`, `minimum`, `maximum`, and `add` also take NumPy arrays, so one formula serves both worlds.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 8
_INT32 = ir.IntType(32)


class Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), WIDTH))


def where(condition: Any, a: Any, b: Any) -> Any:
    return np.where(condition, a, b)


def minimum(a: Any, b: Any) -> Any:
    """In a kernel, `b` where either is NaN."""
    return np.minimum(a, b)


def maximum(a: Any, b: Any) -> Any:
    """In a kernel, `b` where either is NaN."""
    return np.maximum(a, b)


def multiply_add(a: Any, b: Any, c: Any) -> Any:
    """In a kernel, one instruction where the CPU has it."""
    return a * b + c


def add(a: Any, b: Any) -> Any:
    """Add two tuples field by field."""
    return tuple(map(operator.add, a, b))


def _vector(builder: Any, scalars: list[Any]) -> Any:
    vector = ir.Constant(ir.VectorType(scalars[0].type, WIDTH), ir.Undefined)
    for lane, scalar in enumerate(scalars):
        vector = builder.insert_element(vector, scalar, _INT32(lane))
    return vector


def _shuffle(builder: Any, a: Any, b: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_INT32, WIDTH), picks))


def _spread(context: Any, builder: Any, value: Any, kind: Any, dtype: Any) -> Any:
    """Pass lanes through; repeat a scalar."""
    if isinstance(kind, Lanes):
        return value
    return _vector(builder, [context.cast(builder, value, kind, dtype)] * WIDTH)


def _number_type(kinds: Any) -> Any:
    return next((k.dtype for k in kinds if isinstance(k, Lanes) and k.dtype != types.boolean), types.float64)


def _elementwise(function: Any, emit: Callable[..., Any], arity: int = 2, gives_mask: bool = False) -> None:
    """Teach Numba `function` on lanes, with scalars mixed in."""

    def result(*kinds: Any) -> Lanes | None:
        if not any(isinstance(kind, Lanes) for kind in kinds):
            return None
        return Lanes(types.boolean if gives_mask else _number_type(kinds))

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        dtype = _number_type(signature.args)
        operands = zip(values, signature.args, strict=True)
        return emit(builder, *(_spread(context, builder, value, kind, dtype) for value, kind in operands))

    typers = [lambda a: result(a), lambda a, b: result(a, b), lambda a, b, c: result(a, b, c)]
    type_callable(function)(lambda _: typers[arity - 1])
    lower_builtin(function, Lanes, *[types.Any] * (arity - 1))(lower)
    if arity == 2:
        lower_builtin(function, types.Number, Lanes)(lower)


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


_elementwise(operator.add, ir.IRBuilder.fadd)
_elementwise(operator.sub, ir.IRBuilder.fsub)
_elementwise(operator.mul, ir.IRBuilder.fmul)
_elementwise(operator.truediv, ir.IRBuilder.fdiv)
_elementwise(operator.lt, _compare("<"), gives_mask=True)
_elementwise(operator.le, _compare("<="), gives_mask=True)
_elementwise(operator.eq, _compare("=="), gives_mask=True)
_elementwise(minimum, _pick("<"))
_elementwise(maximum, _pick(">"))
_elementwise(abs, _call("fabs"), arity=1)
_elementwise(multiply_add, _call("fmuladd"), arity=3)
_elementwise(where, ir.IRBuilder.select, arity=3)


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
    """`where` for tuples of lanes, by one mask for all fields or by a tuple of one flag for each."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        masks = [values[0]] * a.count if isinstance(mask, Lanes) else cgutils.unpack_tuple(builder, values[0])
        fields = map(builder.select, masks, *(cgutils.unpack_tuple(builder, value) for value in values[1:]))
        return context.make_tuple(builder, a, list(fields))

    return a(mask, a, b), emit


@intrinsic
def fill(_: Any, value: Any, array: Any) -> Any:
    """Repeat a number, or each of a tuple of numbers, in lanes of the array's precision."""
    lanes = Lanes(array.dtype)
    result = types.UniTuple(lanes, value.count) if isinstance(value, types.UniTuple) else lanes

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        if result is lanes:
            return _spread(context, builder, values[0], value, array.dtype)
        numbers = cgutils.unpack_tuple(builder, values[0])
        fields = [_spread(context, builder, number, value.dtype, array.dtype) for number in numbers]
        return context.make_tuple(builder, result, fields)

    return result(value, array), emit


def _pointer(context: Any, builder: Any, kind: Any, value: Any, indices: list[Any]) -> Any:
    array = context.make_array(kind)(context, builder, value)
    return cgutils.get_item_pointer(context, builder, kind, array, indices)


def _lanes_pointer(context: Any, builder: Any, kind: Any, value: Any, indices: list[Any]) -> Any:
    vector = context.get_value_type(Lanes(kind.dtype))
    return builder.bitcast(_pointer(context, builder, kind, value, indices), vector.as_pointer())


def _field_pointers(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    kind, *_, fields = signature.args
    array, row, column, _ = values
    return [
        _lanes_pointer(context, builder, kind, array, [row, row.type(f), column]) for f in range(fields.count)
    ]


@intrinsic
def load(_: Any, array: Any, row: Any, column: Any, like: Any) -> Any:
    """`array[row, :, column : column + WIDTH]` as a tuple of lanes, with as many fields as `like`."""
    result = types.UniTuple(Lanes(array.dtype), like.count)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointers = _field_pointers(context, builder, signature, values)
        return context.make_tuple(builder, result, [builder.load(p, align=2) for p in pointers])

    return result(array, types.intp, types.intp, like), emit


@intrinsic
def store(_: Any, array: Any, row: Any, column: Any, fields: Any) -> Any:
    """The reverse of `load`. Rounds to the array's precision."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vector = context.get_value_type(Lanes(array.dtype))
        pointers = _field_pointers(context, builder, signature, values)
        for field, pointer in zip(cgutils.unpack_tuple(builder, values[3]), pointers, strict=True):
            builder.store(builder.fptrunc(field, vector), pointer, align=2)

    return types.none(array, types.intp, types.intp, fields), emit


@intrinsic
def gather(_: Any, matrix: Any, row: Any, columns: Any, start: Any) -> Any:
    """`matrix[row, columns[start : start + WIDTH]]` as float64 lanes."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        cells = []
        for lane in range(WIDTH):
            at = builder.add(values[3], values[3].type(lane))
            column = builder.load(_pointer(context, builder, columns, values[2], [at]))
            cell = builder.load(_pointer(context, builder, matrix, values[0], [values[1], column]))
            cells.append(context.cast(builder, cell, matrix.dtype, types.float64))
        return _vector(builder, cells)

    return Lanes(types.float64)(matrix, types.intp, columns, types.intp), emit


@intrinsic
def run_of(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """`matrix[row, column : column + WIDTH]` as float64 lanes, where those are adjacent in memory."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        cells = builder.load(_lanes_pointer(context, builder, matrix, values[0], list(values[1:])), align=4)
        return builder.fpext(cells, context.get_value_type(Lanes(types.float64)))

    return Lanes(types.float64)(matrix, types.intp, types.intp), emit


@intrinsic
def signs(_: Any, lanes: Any) -> Any:
    """An integer with one bit for each lane, set where its sign is minus, or where a mask holds."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        minus = values[0]
        if lanes.dtype != types.boolean:
            integers = ir.VectorType(ir.IntType(lanes.dtype.bitwidth), WIDTH)
            minus = builder.icmp_signed("<", builder.bitcast(minus, integers), integers(None))
        return builder.zext(builder.bitcast(minus, ir.IntType(WIDTH)), ir.IntType(64))

    return types.int64(lanes), emit


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    return bits(bits), lambda _, builder, __, values: builder.ctpop(*values)


@intrinsic
def first_bit(_: Any, bits: Any) -> Any:
    return bits(bits), lambda _, builder, __, values: builder.cttz(*values, cgutils.true_bit)


@intrinsic
def counter(_: Any) -> Any:
    """Integer lanes at zero."""
    return Lanes(types.int64)(), lambda *_: ir.Constant(ir.VectorType(ir.IntType(64), WIDTH), None)


@intrinsic
def tally(_: Any, counts: Any, mask: Any) -> Any:
    """Add one to the counter's lanes in which the mask holds."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.add(values[0], builder.zext(values[1], values[0].type))

    return counts(counts, mask), emit


def _reduction(combine: Callable[..., Any]) -> Any:
    def reduce(_: Any, lanes: Any) -> Any:
        def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
            vector, step = values[0], WIDTH
            while step := step // 2:
                swapped = _shuffle(builder, vector, vector, [i ^ step for i in range(WIDTH)])
                vector = combine(builder, vector, swapped)
            return builder.extract_element(vector, _INT32(0))

        return lanes.dtype(lanes), emit

    return intrinsic(reduce)


counted = _reduction(ir.IRBuilder.add)
highest = _reduction(_pick(">"))
lowest = _reduction(_pick("<"))
