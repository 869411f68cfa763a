"""Replays the IR through Paddle's static API.

An in-place op of the IR gives its root a new version, which branches and loops carry like a variable. A root is copied
once, and its indexed writes then modify that copy in place.
"""

# Paddle types a dtype name as a literal, and the IR as `str`.
# pyright: reportArgumentType=false

from __future__ import annotations

import traceback
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import paddle
from paddle.base.libpaddle.pir import build_if_op, cf_yield  # pyright: ignore[reportMissingImports]
from paddle.static.nn.control_flow import Assert

from .....base.span import Span
from .....ir.graph import Block, Op, Program, Value
from .....ir.ops import OPS
from .....ir.ops.registry import build_op_arguments
from .....ir.types import ListType, TensorType, Type
from .....transform.errors import ConversionError
from ... import probes
from ...hooks import patch_attribute
from ..dataflow import UNAFFECTED_VALUES, find_possibly_empty_values, list_writes
from ..opaque_ops import call_opaque_op
from ..results import DYNAMIC_RESHAPE
from ..static_graph import (
    StaticValue,
    UnsupportedOpError,
    build_loop,
    build_static_program,
    convert_to_value,
    declare_shape,
    get_sizes,
)
from .aliases import MemoryModel
from .indexing import write_index
from .lists import LIST_LOWERINGS, DenseList, declare_list
from .lowering import invert_view, lower_op
from .parameters import ParameterTable
from .tensor_arrays import ARRAY_LOWERINGS, find_array_values

# Whether no `raise` op has executed. The predictor drops a block whose results are unused, so each passes this on.
_IS_VALID = Value(-1, TensorType((), "bool"))


class StaticProgram(NamedTuple):
    """A program of Paddle's, with the scope that holds its parameters."""

    program: Any
    inputs: list[Any]
    outputs: list[Any]
    scope: Any


def emit_program(program: Program, parameters: dict[Value, Any], emits_probes: bool) -> StaticProgram:
    """Return the static form of `program`. `parameters` has the eager tensor of each of its parameters."""
    table = ParameterTable(reserved_names=[value.name for value in program.body.args])
    emitter = _Emitter(program, table, emits_probes)
    # Paddle reads the Python stack for each op. It receives the source location of the IR op instead.
    with build_static_program() as static_program, patch_attribute(traceback, "extract_stack", emitter.get_stack):
        inputs, outputs = emitter.emit_body(parameters)
    return StaticProgram(static_program, inputs, outputs, table.scope)


def _declare_type(item: Any, item_type: Type) -> Any:
    if isinstance(item_type, ListType):
        return declare_list(item) if isinstance(item, DenseList) else item
    assert isinstance(item_type, TensorType)
    if item.dtype != getattr(paddle, item_type.dtype):
        item = paddle.cast(item, item_type.dtype)
    if item.ndim != len(item_type.shape):
        item = paddle.reshape(item, [-1 if size is None else size for size in item_type.shape])
    return declare_shape(item, item_type.shape)


def _list_parts(items: Iterable[Any]) -> list[Any]:
    return [part for item in items for part in (item if isinstance(item, DenseList) else (item,))]


def _group_parts(parts: Iterable[Any], values: Sequence[Value], arrays: set[Value]) -> dict[Value, Any]:
    remaining = iter(parts)
    items = (
        DenseList(next(remaining), next(remaining))
        if isinstance(value.type, ListType) and value not in arrays
        else next(remaining)
        for value in values
    )
    return {value: _declare_type(item, value.type) for value, item in zip(values, items)}


def _copy_item(item: Any) -> Any:
    return DenseList(*map(paddle.assign, item)) if isinstance(item, DenseList) else paddle.assign(item)


def _pad_value(value: Any) -> list[Any]:
    """Return the elements of `value` followed by a zero, and its shape. An `if` cannot yield an empty tensor."""
    elements = paddle.concat([paddle.flatten(value), paddle.zeros([1], value.dtype)])
    return [declare_shape(elements, [None]), paddle.shape(value)]


class _Emitter:
    def __init__(self, program: Program, parameters: ParameterTable, emits_probes: bool) -> None:
        self._program, self._parameters, self._emits_probes = program, parameters, emits_probes
        self._memory = MemoryModel(program)
        self._possibly_empty = find_possibly_empty_values(program)
        self._arrays = find_array_values(program, self._possibly_empty)
        self._values: dict[Value, Any] = {}  # the current version of each value in scope
        self._view_operands: dict[Op, list[Any]] = {}  # their versions when the view was created
        self._exclusive_roots: set[Value] = set()  # no other static value shares the memory of their current version
        self._stale_values: dict[Value, Span | None] = {}  # aliases of a root, with the location of its write
        self._span: Span | None = None
        self._block_depth = self._loop_depth = self._copy_count = 0

    def get_stack(self, *args: Any, **kwargs: Any) -> list[traceback.FrameSummary]:
        """Return the stack that Paddle stores on the next op."""
        return [traceback.FrameSummary(*self._span, self._program.name)] if self._span else []

    def emit_body(self, parameters: dict[Value, Any]) -> tuple[list[Any], list[Any]]:
        """Emit the whole program, and return its inputs and its outputs."""
        arguments = self._program.body.args
        inputs = [paddle.static.data(value.name, list(value.type.shape), value.type.dtype) for value in arguments]  # pyright: ignore[reportAttributeAccessIssue]
        self._values.update(zip(arguments, inputs))
        self._values.update((value, self._parameters.add_tensor(tensor)) for value, tensor in parameters.items())
        self._parameters.require_parameter()
        self._inputs, external_values = inputs, dict(self._values)
        self._values[_IS_VALID] = is_valid = paddle.full([], True, "bool")
        self._emit_block(self._program.body)
        outputs = self._copy_outputs(list(map(self._read, self._program.body.results)))
        if self._values[_IS_VALID] is not is_valid:
            Assert(self._values[_IS_VALID])
        for value, initial in external_values.items():
            if self._values[value] is not initial:
                paddle.assign(self._values[value], initial)
        return inputs, outputs

    def _copy_outputs(self, results: list[Any]) -> list[Any]:
        """Return `results` as values that can be fetched."""
        outputs: list[Any] = []
        for index, result in enumerate(results):
            # The predictor merges two copies of one value, so each repetition copies the previous one.
            repeated = [output for earlier, output in zip(results[:index], outputs) if earlier.is_same(result)]
            op = result.get_defining_op()
            # Saving replaces a `scale` by 1 with its operand, whatever its bias.
            needs_copy = repeated or not op.num_operands() or op.name() == "pd_op.scale" or op.name().endswith("_")
            outputs.append(paddle.assign(repeated[-1] if repeated else result) if needs_copy else result)
        return outputs

    def _emit_block(self, block: Block) -> None:
        outer_span = self._span
        for op in block.ops:
            self._span = op.span or outer_span
            try:
                self._emit_op(op)
            except ConversionError:
                raise
            except UnsupportedOpError as error:
                raise ConversionError(error.args[0], error.args[1], self._span) from None
            except Exception as error:
                raise ConversionError(
                    f"Paddle cannot add `{op.kind}` to a static program.\n{type(error).__name__}: {str(error).strip()}",
                    "Use another function of Paddle's, or other dtypes.",
                    self._span,
                ) from error
        self._span = outer_span

    def _emit_op(self, op: Op) -> None:
        if op.blocks:
            return self._emit_branch(op) if op.kind == "if" else self._emit_loop(op)
        if op.kind == "probe":
            return self._emit_probe(op)
        if op.kind == "raise":
            return self._emit_assertion(paddle.full([], False, "bool"))
        if op.outputs and op.outputs[0] in self._memory.views:
            self._view_operands[op] = [self._read_copy(value) for value in op.inputs[1:]]
        elif op.kind in OPS and OPS[op.kind].writes:
            *index, value = build_op_arguments(op, [None, *map(self._read_copy, op.inputs[1:])])[1:]
            self._write(op.inputs[0], index[0] if index else None, value)
            self._mark_stale(op)
        else:
            operands = [self._read(value, is_shape_only=op.kind in ("dim", "shape")) for value in op.inputs]
            for output, result in zip(op.outputs, self._lower_op(op, operands), strict=True):
                shared: list[Any] = [
                    value
                    for value, operand in zip(op.inputs, operands)
                    if operand is result and value not in self._arrays
                ]
                if shared and not (
                    self._memory.written.isdisjoint([output, *shared]) and shared[0].type == output.type
                ):
                    result = _copy_item(result)
                self._values[output] = _declare_type(result, output.type)

    def _lower_op(self, op: Op, operands: list[Any]) -> Sequence[Any]:
        if op.kind == DYNAMIC_RESHAPE:
            rank = len(op.outputs[0].type.shape)  # pyright: ignore[reportAttributeAccessIssue]
            return [paddle.reshape(operands[0], declare_shape(paddle.assign(operands[1]), [rank]))]
        if op.kind not in OPS:
            return call_opaque_op(op, operands, StaticValue)
        arguments = build_op_arguments(op, operands)
        if op.kind == "constant":
            return [self._parameters.add_array(*arguments)]
        if op.kind == "list_new" and op.outputs[0] in self._arrays:
            return [paddle.tensor.create_array(arguments[0].dtype)]
        if op.kind in LIST_LOWERINGS:
            lowerings = ARRAY_LOWERINGS if op.inputs[0] in self._arrays else LIST_LOWERINGS
            result = lowerings[op.kind](op.inputs[0].type.item, *arguments)  # pyright: ignore[reportOptionalMemberAccess, reportAttributeAccessIssue]
            output_type = op.outputs[0].type  # Paddle does not know the rank of an array's items
            return [declare_shape(result, output_type.shape) if isinstance(output_type, TensorType) else result]
        result = lower_op(op.kind, arguments)
        return result if OPS[op.kind].returns_list else [result]

    def _emit_probe(self, op: Op) -> None:
        if not self._emits_probes or any(self._memory.get_root(value) in self._stale_values for value in op.inputs):
            return
        report_values, values = op.attrs["callback"], list(map(self._read_copy, op.inputs))
        probes.add_probe(values[0] if values else None, lambda *arrays: report_values(arrays))

    def _emit_assertion(self, condition: Any) -> None:
        Assert(condition)
        if self._block_depth:
            self._values[_IS_VALID] = paddle.logical_and(self._values[_IS_VALID], condition)

    # Memory

    def _read(self, value: Any, is_shape_only: bool = False) -> Any:
        if (op := self._memory.views.get(value)) is not None:
            base = self._read(op.inputs[0], is_shape_only)
            view = lower_op(op.kind, build_op_arguments(op, [base, *self._view_operands[op]]))
            return view if view is base else _declare_type(view, value.type)
        if value in self._stale_values and not is_shape_only:
            raise ConversionError(
                "This writes to a tensor that a branch, a loop or a list may have given a second name, "
                "and the model reads that name afterwards.",
                "Write to a `clone()` of the tensor, and use the clone from here on.",
                self._stale_values[value],
            )
        return self._values[value]

    def _read_copy(self, value: Any) -> Any:
        """Read `value` so that a later write does not change the result."""
        item, root = self._read(value), self._memory.get_root(value)
        return _copy_item(item) if root in self._memory.written and item is self._values[root] else item

    def _write(self, target: Any, index: Any, value: Any) -> None:
        """Perform `target[index] = value`, or replace all of `target` if `index` is None."""
        op = self._memory.views.get(target)
        if op is not None and op.kind == "getitem" and index is None:
            return self._write(op.inputs[0], build_op_arguments(op, [None, *self._view_operands[op]])[1], value)
        if index is None:
            new_version, sizes = convert_to_value(value), get_sizes(self._read(target, is_shape_only=True))
            if not (all(type(size) is int for size in sizes) and list(new_version.shape) == sizes):
                new_version = paddle.expand(new_version, sizes) if sizes else paddle.reshape(new_version, [])
            self._exclusive_roots.discard(target)
        elif op is None:
            self._make_exclusive(target)
            new_version = write_index(self._read(target), index, value)
        else:
            new_version = write_index(self._copy_for_writing(self._read(target)), index, value)
        if op is None:
            self._values[target] = new_version if new_version is value else _declare_type(new_version, target.type)
        elif op.kind == "getitem":
            self._write(target, None, new_version)
        else:
            base = self._read(op.inputs[0], is_shape_only=True)
            arguments = build_op_arguments(op, [base, *self._view_operands[op]])
            self._write(op.inputs[0], None, invert_view(op.kind, arguments, new_version, get_sizes(base)))

    def _mark_stale(self, write: Op) -> None:
        aliases = self._memory.find_other_names(self._memory.get_root(write.inputs[0]), self._values)
        self._stale_values.update(
            (alias, write.span) for alias in aliases if alias not in write.attrs[UNAFFECTED_VALUES]
        )

    def _make_exclusive(self, root: Value) -> None:
        if root not in self._exclusive_roots:
            self._values[root] = _declare_type(self._copy_for_writing(self._read(root)), root.type)
            self._exclusive_roots.add(root)

    def _copy_for_writing(self, value: Any) -> Any:
        """Return a copy of `value` that the predictor can neither fold into a constant nor merge with another copy."""
        if not self._inputs:
            return paddle.assign(value)
        self._copy_count += 1
        is_true = paddle.numel(self._inputs[0]) > -self._copy_count
        if not value.ndim:
            return paddle.where(is_true, value, value)
        return declare_shape(paddle.expand(value, paddle.shape(value) * is_true.cast("int64")), value.shape)

    # Control flow

    def _find_carried_roots(self, op: Op) -> tuple[list[Value], set[Value]]:
        """Return the outer roots that the blocks of `op` write to, and those of them that have indexed writes."""
        writes = [(self._memory.get_root(write.inputs[0]), write) for write in list_writes(op.blocks)]
        writes = [(root, write) for root, write in writes if root in self._values]
        indexed_roots = {root for root, write in writes if write.kind == "setitem" or write.inputs[0] is not root}
        raises = any(inner_op.kind == "raise" for block in op.blocks for inner_op in block.walk_ops())
        return [*dict.fromkeys(root for root, _ in writes), *[_IS_VALID] * raises], indexed_roots

    def _read_carried(self, value: Value, declared: Value, exclusive_values: set[Value]) -> Any:
        """Return the version of `value` that enters or leaves a block as `declared`."""
        if declared in self._arrays:
            return self._read(value)
        if declared in exclusive_values and value is declared:
            self._make_exclusive(value)
            return self._read(value)
        return _declare_type(_copy_item(self._read(value)), declared.type)

    def _yield_from_branch(self, block: Block, op: Op, roots: list[Value], indexed_roots: set[Value]) -> list[bool]:
        """Yield the results of `block` and the `roots`. Return, for each static value, whether it was padded."""
        yielded_values, padded_flags = [], []
        for value, declared in zip([*block.results, *roots], [*op.outputs, *roots]):
            # In a loop, padding would copy the whole target of an indexed write.
            may_be_empty = declared in self._possibly_empty and not (declared in indexed_roots and self._loop_depth)
            is_padded = may_be_empty or isinstance(declared.type, ListType)
            if is_padded or (value.type == declared.type and self._is_unshared(value, yielded_values)):
                item = self._read(value)
            else:
                item = self._read_carried(value, declared, indexed_roots)
            for part in _list_parts([item]):
                yielded_values += _pad_value(part) if is_padded else [part]
                padded_flags.append(is_padded)
        cf_yield(yielded_values)
        return padded_flags

    def _is_unshared(self, value: Value, yielded_values: list[Any]) -> bool:
        """Return whether the current block computes `value`, does not write to it, and has not yielded it."""
        if value in self._memory.written or value is _IS_VALID or any(map(self._values[value].is_same, yielded_values)):
            return False
        op = self._values[value].get_defining_op()
        return op is not None and op.get_parent_block() == paddle.pir.get_current_insertion_point().block()

    def _emit_branch(self, op: Op) -> None:
        condition = self._read_copy(op.inputs[0])
        raising_blocks = [
            block for block in op.blocks if block.ops and all(inner.kind == "raise" for inner in block.ops)
        ]
        if len(raising_blocks) == 1 and not all(block.ops for block in op.blocks):
            self._span = raising_blocks[0].ops[0].span or self._span
            return self._emit_assertion(paddle.logical_not(condition) if op.blocks[0].ops else condition)
        roots, indexed_roots = self._find_carried_roots(op)
        for root in filter(indexed_roots.__contains__, roots):
            self._make_exclusive(root)
        outer_values, outer_exclusive, outer_stale = self._values, self._exclusive_roots, self._stale_values
        carried_values, stale_values, padded_flags = [*op.outputs, *roots], dict(outer_stale), []
        node = build_if_op(condition)
        self._block_depth += 1
        for block, enter_block in zip(op.blocks, (node.true_block, node.false_block)):
            self._values, self._exclusive_roots, self._stale_values = (
                dict(outer_values),
                set(outer_exclusive),
                dict(outer_stale),
            )
            with enter_block():
                self._emit_block(block)
                padded_flags = self._yield_from_branch(block, op, roots, indexed_roots)
            stale_values |= self._stale_values
        self._block_depth -= 1
        node.update_output()
        results = _remove_padding(node.results(), padded_flags)
        self._values, self._stale_values = (
            outer_values | _group_parts(results, carried_values, self._arrays),
            stale_values,
        )
        self._exclusive_roots = outer_exclusive - set(roots) | indexed_roots

    def _emit_loop(self, op: Op) -> None:
        (body,), (roots, indexed_roots) = op.blocks, self._find_carried_roots(op)
        carried_values = [*body.args, *roots]
        initial = [self._read_carried(*pair, indexed_roots) for pair in zip([*op.inputs[1:], *roots], carried_values)]
        condition = paddle.assign(self._read(op.inputs[0]))
        for write in list_writes(op.blocks):  # an earlier iteration may have executed it
            self._mark_stale(write)
        outer_values, outer_exclusive = self._values, self._exclusive_roots - set(roots) | indexed_roots

        def emit_iteration(*parts: Any) -> list[Any]:
            self._values, self._exclusive_roots = (
                outer_values | _group_parts(parts, carried_values, self._arrays),
                set(outer_exclusive),
            )
            self._emit_block(body)
            next_condition = paddle.assign(self._read(body.results[0]))
            pairs = zip([*body.results[1:], *roots], carried_values)
            return [next_condition, *_list_parts(self._read_carried(*pair, indexed_roots) for pair in pairs)]

        self._block_depth, self._loop_depth = self._block_depth + 1, self._loop_depth + 1
        results = build_loop(condition, _list_parts(initial), emit_iteration)
        self._block_depth, self._loop_depth = self._block_depth - 1, self._loop_depth - 1
        self._values, self._exclusive_roots = (
            outer_values | _group_parts(results, [*op.outputs, *roots], self._arrays),
            outer_exclusive,
        )


def _remove_padding(results: Iterable[Any], padded_flags: list[bool]) -> Iterator[Any]:
    remaining = iter(results)
    for is_padded in padded_flags:
        yield paddle.reshape(next(remaining)[:-1], next(remaining)) if is_padded else next(remaining)
