"""Calls of Paddle's API as ops of the IR. A call in a scratch static program gives their result types."""

# Paddle types a dtype name as a literal, and the IR as `str`.
# pyright: reportArgumentType=false

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import paddle

from ....ir.graph import Op
from ....ir.ops import Operand
from ....ir.types import TensorType
from ..programs import walk_ops
from ..random_ops import draws_random_numbers
from .static_graph import StaticValue, build_static_program, get_tensor_type, map_nested

_EXAMPLE_SIZES = (48, 1)  # for the dynamic dimensions, in the calls that check an inference
_SHAPE_RULE_PATTERN = re.compile(r"phi/(infermeta|kernels/funcs)/")  # the C++ source that raised
_METADATA_ATTRIBUTES = ("op_callstack", "struct_name", "origin_id")


class OpaqueCall(NamedTuple):
    """A call whose tensor arguments are `Operand`s. The fields are the attributes of its op."""

    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def invoke(self, operands: Sequence[Any]) -> Any:
        """Call the function on `operands`, which are eager tensors or static values."""
        args, kwargs = map_nested(
            lambda item: operands[item.index] if type(item) is Operand else item, (self.args, self.kwargs)
        )
        result = self.function(*args, **kwargs)
        return _restore_unique_dtype(result) if isinstance(operands and operands[0], StaticValue) else result


class CallType(NamedTuple):
    """The result of an opaque call. A call that adds no op may return its own `Operand`s."""

    result: Any
    output_types: list[TensorType]
    is_random: bool
    static_ops: list[tuple[str, str]]  # the name and the attributes of each op that the call adds
    has_variable_size: bool = True  # the shapes of the operands do not determine those of the outputs
    reads_sizes: bool = False  # its ops or its result depend on a dynamic dimension, for which Python code sees -1


class CallFailure(NamedTuple):
    """The exception of a call in a static program, without its traceback, which references the program's values."""

    error_type: type[Exception]
    message: str


@dataclass(frozen=True)
class _Output:
    """A leaf of `CallType.result` that represents the output `index`."""

    index: int


def fill_result(call_type: CallType, operands: Sequence[Any], outputs: Sequence[Any]) -> Any:
    """Return the result of a call of `call_type`, built from its `operands` and the `outputs` of its op."""
    sources = {Operand: operands, _Output: outputs}
    return map_nested(lambda item: sources[type(item)][item.index] if type(item) in sources else item, call_type.result)


def call_opaque_op(op: Op, operands: Sequence[Any], tensor_class: type) -> list[Any]:
    """Execute or emit the call of `op` on `operands`, and return one `tensor_class` instance for each output."""
    leaves: list[Any] = []
    map_nested(leaves.append, OpaqueCall(*(op.attrs[name] for name in OpaqueCall._fields)).invoke(operands))
    return [leaf for leaf in leaves if isinstance(leaf, tensor_class) and _has_tensor_type(leaf)]


def _has_tensor_type(value: Any) -> bool:
    return not isinstance(value, StaticValue) or (value.initialized() and value.is_dense_tensor_type())


def _restore_unique_dtype(result: Any) -> Any:
    """Correct the result of Paddle's static `unique`, which has the dtype float32 for every input."""
    values: Any = result[0] if type(result) is tuple and result else result
    op = values.get_defining_op() if isinstance(values, StaticValue) and values.initialized() else None
    if op is not None and op.name() == "pd_op.unique":
        values.set_type(paddle.pir.create_shaped_type(op.operand_source(0).type(), values.shape))
    return result


class TypeInference:
    """Infers the result types of opaque calls, and caches them."""

    def __init__(self) -> None:
        self._cache: dict[Any, CallType | CallFailure] = {}

    def infer_call(self, call: OpaqueCall, operand_types: Sequence[TensorType]) -> CallType | CallFailure:
        """Return the type of `call` for operands of `operand_types`."""
        leaves: list[Any] = []
        structure = repr(map_nested(leaves.append, (call.args, call.kwargs)))
        if not all(type(leaf).__hash__ for leaf in leaves):
            return _infer_dynamic_call(call, operand_types)
        key = call.function, structure, *leaves, *map(type, leaves), *operand_types
        if key not in self._cache:
            self._cache[key] = _infer_dynamic_call(call, operand_types)
        return self._cache[key]


def _infer_dynamic_call(call: OpaqueCall, operand_types: Sequence[TensorType]) -> CallType | CallFailure:
    """Infer the type of `call`, and check it against that for an example size of the dynamic dimensions."""
    call_type = _infer_call(call, operand_types)
    example_types = [_replace_dynamic_sizes(operand_type, _EXAMPLE_SIZES[0]) for operand_type in operand_types]
    if not isinstance(call_type, CallType) or example_types == list(operand_types):
        return call_type
    example = _infer_call(call, example_types)
    if not isinstance(example, CallType):
        return call_type._replace(reads_sizes=not call_type.static_ops)
    reads_sizes = (example.static_ops, repr(example.result)) != (call_type.static_ops, repr(call_type.result))
    has_variable_size = any(None in output_type.shape for output_type in example.output_types)
    call_type = call_type._replace(reads_sizes=reads_sizes, has_variable_size=has_variable_size)
    if [len(each.shape) for each in example.output_types] != [len(each.shape) for each in call_type.output_types]:
        return call_type
    output_types = [
        TensorType(tuple(size if other in (size, None) else None for size, other in zip(a.shape, b.shape)), a.dtype)
        for a, b in zip(call_type.output_types, example.output_types)
    ]
    return call_type._replace(output_types=output_types)


def _replace_dynamic_sizes(tensor_type: TensorType, example_size: int) -> TensorType:
    return TensorType(tuple(example_size if size is None else size for size in tensor_type.shape), tensor_type.dtype)


def _describe_op(op: Any) -> tuple[str, str]:
    return op.name(), repr({name: value for name, value in op.attrs().items() if name not in _METADATA_ATTRIBUTES})


def _infer_call(call: OpaqueCall, operand_types: Sequence[TensorType]) -> CallType | CallFailure:
    output_types: list[TensorType] = []

    def describe_leaf(leaf: Any) -> Any:
        if not isinstance(leaf, StaticValue):
            return leaf
        if not leaf.initialized():  # an optional output
            return None
        if not leaf.is_dense_tensor_type():
            raise TypeError("the result is not a dense tensor")
        if not has_new_ops:
            return next(Operand(index) for index, operand in enumerate(operands) if operand.is_same(leaf))
        output_types.append(get_tensor_type(leaf))
        return _Output(len(output_types) - 1)

    with build_static_program() as program:
        operands = [
            paddle.static.data(f"operand_{index}", list(operand_type.shape), operand_type.dtype)
            for index, operand_type in enumerate(operand_types)
        ]
        try:
            result = call.invoke(operands)
            ops = [op for op, _ in walk_ops(program.global_block())]
            has_new_ops = len(ops) > len(operands)
            is_random, static_ops = any(map(draws_random_numbers, ops)), list(map(_describe_op, ops[len(operands) :]))
            return CallType(map_nested(describe_leaf, result), output_types, is_random, static_ops)
        except Exception as error:
            return CallFailure(type(error), str(error).strip())


def is_shape_error(call: OpaqueCall, operand_types: Sequence[TensorType]) -> bool:
    """Return whether `call` breaks a shape rule for each example size. Eager mode applies the same rules."""
    for example_size in _EXAMPLE_SIZES:
        result = _infer_call(call, [_replace_dynamic_sizes(each, example_size) for each in operand_types])
        if not (isinstance(result, CallFailure) and _SHAPE_RULE_PATTERN.search(result.message)):
            return False
    return True
