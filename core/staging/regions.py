"""Traces Python callables into `if` and `while` ops, and merges the state that they modify."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from ..base.errors import Dy2labError
from ..ir.builder import GraphValueError
from ..ir.graph import Block, Op
from ..tensor.tensor import Tensor
from ..transform.errors import ConversionError, get_raise_location
from .effects import emit_raise
from .merging.flattening import Flattener, GraphUnflattener, LeafValues, reject_modified_copies
from .merging.snapshot import Slot, Snapshot, list_slots
from .merging.tree_spec import TreeSpec, TreeSpecBuilder, TreeSpecJoiner, compute_fingerprint, list_leaves
from .symbolic import NO_VALUE, get_key_order
from .trace import Trace, TryAttempt, require_trace

_MAX_WIDENING_COUNT = 12
INTERNAL_ERRORS = (Dy2labError, RecursionError, MemoryError, TimeoutError)


class Unreachable(BaseException):
    """Raised to stop tracing when every path to the current statement raises at run time."""


class RetraceTry(BaseException):
    """Unwinds tracing to the `try` of `attempt`, whose handler catches the data-dependent exception `error`."""

    def __init__(self, attempt: TryAttempt, error: Exception) -> None:
        self.attempt, self.error = attempt, error


CONVERTER_EXCEPTIONS = (ConversionError, GraphValueError, Unreachable, RetraceTry)


@dataclass
class _TracedBlock:
    block: Block
    result: Any
    changes: dict[Slot, Any]
    raises: bool
    error: Exception | None
    dict_keys: dict[int, tuple[Any, ...]]


def _trace_block(trace: Trace, snapshot: Snapshot, block_function: Callable[[], Any]) -> _TracedBlock:
    """Trace `block_function` into the current block, then undo its changes to Python state.

    An exception applies only to this path, which a run may not take, so it becomes a `raise` op.
    """
    result, raises, error, first_object_index = None, True, None, len(trace.unflattened_objects)
    trace.regions.append(snapshot)
    try:
        result, raises = block_function(), False
        reject_modified_copies(trace.unflattened_objects[:first_object_index])
    except Unreachable:
        pass
    except INTERNAL_ERRORS:
        raise
    except Exception as raised_error:
        for attempt in reversed(trace.try_attempts):
            if isinstance(raised_error, attempt.get_caught_types()):
                raise RetraceTry(attempt, raised_error) from None
        emit_raise(error := raised_error)
    finally:
        trace.regions.pop()
        dict_keys, changes = snapshot.get_dict_keys(), snapshot.roll_back()
        snapshot.restore_key_orders()
        trace.key_orders.keep_new_entries(snapshot, changes)
    snapshot.reject_modified_arrays()
    return _TracedBlock(trace.block, result, changes, raises, error, dict_keys)


def _get_retrace_decision(trace: Trace, condition: Tensor) -> bool | None:
    """Return the value that a retraced `try` has fixed for `condition`, or None."""
    decision = None
    for attempt in trace.try_attempts:
        if attempt.depth == len(trace.regions):
            decision = attempt.decisions.get(len(attempt.conditions), decision)
            if len(attempt.conditions) == max(attempt.decisions, default=None):
                _remove_repeated_output(trace, attempt.start)
            attempt.conditions.append(condition)
    return decision


def _remove_repeated_output(trace: Trace, start: int) -> None:
    """Remove the probe and print ops from index `start` on, which already run before the enclosing `if` op."""
    ops = trace.block.ops
    for attempt in trace.try_attempts:
        if attempt.depth == len(trace.regions) and attempt.start > start:
            attempt.start = start + len(_remove_output_ops(ops[start : attempt.start]))
    ops[start:] = _remove_output_ops(ops[start:])


def _remove_output_ops(ops: list[Op]) -> list[Op]:
    for op in ops:
        for block in op.blocks:
            block.ops[:] = _remove_output_ops(block.ops)
    return [op for op in ops if op.kind not in ("probe", "print")]


def trace_branches(
    condition: Tensor, then_branch: Callable[[], Any], else_branch: Callable[[], Any], dead: Container[int] = ()
) -> Any:
    """Trace both branches into an `if` op, and return their merged result.

    `dead` holds the ids of the closure cells that are not read afterwards.
    """
    trace = require_trace()
    if trace.try_attempts and (decision := _get_retrace_decision(trace, condition)) is not None:
        return then_branch() if decision else else_branch()
    snapshot, branches = Snapshot((then_branch, else_branch, trace.key_orders.by_dict_id)), []
    for block_function in (then_branch, else_branch):
        with trace.enter_block():
            branches.append(_trace_block(trace, snapshot, block_function))
    trace.key_orders.add_changes(
        snapshot, [(branch.dict_keys, branch.changes) for branch in branches if not branch.raises]
    )
    if any(branch.raises for branch in branches):
        return _emit_guard(trace, condition, branches)
    slots, tree_specs, branch_leaf_values = _merge_branches(trace, snapshot, branches, dead)
    # A flag that is True in the first branch and False in the second equals the condition.
    flags = {
        leaf
        for leaf, item in branch_leaf_values[0].items()
        if item is True and branch_leaf_values[1].get(leaf) is False
    }
    output_leaves = [leaf for leaf in list_leaves(*tree_specs) if leaf not in flags]
    for branch, leaf_values in zip(branches, branch_leaf_values):
        with trace.enter_block(branch.block):
            branch.block.results = Flattener(trace).get_graph_values(leaf_values, output_leaves)
    outputs = trace.add_if(condition, [branch.block for branch in branches], [leaf.type for leaf in output_leaves])
    unflatten = GraphUnflattener(
        trace, dict(zip(output_leaves, outputs)) | dict.fromkeys(flags, trace.get_graph_value(condition))
    )
    assign_slots(trace, dict(zip(slots, tree_specs[1:])), unflatten)
    return unflatten(tree_specs[0])


def _merge_branches(
    trace: Trace, snapshot: Snapshot, branches: list[_TracedBlock], dead: Container[int]
) -> tuple[list[Slot], list[TreeSpec], list[LeafValues]]:
    """Return the modified slots, the tree specs of the result and of those slots, and each branch's leaf values.

    An object that one branch created and aliased cannot be merged separately for each alias. It keeps its identity, and
    its contents become slots that have no value in the other branch.
    """
    adopted_ids: set[int] = set()
    while True:
        slots = [slot for slot in branches[0].changes | branches[1].changes if id(slot.owner) not in dead]
        spec_builders = [
            TreeSpecBuilder(lambda item: item in snapshot or id(item) in adopted_ids, trace.possible_values)
            for _ in branches
        ]
        branch_specs = [
            [*map(spec_builder, [branch.result, *_get_slot_values(slots, branch.changes)])]
            for spec_builder, branch in zip(spec_builders, branches)
        ]
        tree_specs = list(map(TreeSpecJoiner(trace.possible_values, is_loop=False), *branch_specs))
        branch_leaf_values, adopted_count = [], len(adopted_ids)
        for branch, other_branch, sources in zip(branches, branches[::-1], branch_specs):
            with trace.enter_block(branch.block):
                branch_leaf_values.append((flattener := Flattener(trace)).assign_leaves(sources, tree_specs))
            for item in flattener.duplicated_objects:
                if (item_slots := list_slots(item)) is not None:
                    adopted_ids.add(id(item))
                    if get_key_order(item) is not None:
                        item_slots.append(Slot(trace.key_orders.by_dict_id, id(item)))
                    branch.changes |= {slot: slot.get() for slot in item_slots}
                    other_branch.changes |= dict.fromkeys(item_slots, NO_VALUE)
        if len(adopted_ids) == adopted_count:
            return slots, tree_specs, branch_leaf_values


def _emit_guard(trace: Trace, condition: Tensor, branches: list[_TracedBlock]) -> Any:
    """Emit an `if` op for the branches that raise, and inline the other branch after it."""
    trace.add_if(condition, [branch.block if branch.raises else Block() for branch in branches])
    for branch in branches:
        if not branch.raises:
            trace.inline_block(branch.block)
            for slot, value in branch.changes.items():
                slot.set(value)
            trace.key_orders.apply_concrete_orders()
            return branch.result
    raise Unreachable


def _get_slot_values(slots: Iterable[Slot], changes: dict[Slot, Any]) -> list[Any]:
    return [slot.apply_class_default(changes[slot] if slot in changes else slot.get()) for slot in slots]


def _build_specs(trace: Trace, snapshot: Snapshot, values: Iterable[Any]) -> list[TreeSpec]:
    return list(map(TreeSpecBuilder(snapshot.__contains__, trace.possible_values), values))


def assign_slots(trace: Trace, tree_specs: dict[Slot, TreeSpec], unflatten: GraphUnflattener) -> None:
    """Set each slot in `tree_specs` to the value that `unflatten` builds from its tree spec."""
    trace.merged_slots.update(tree_specs)
    for slot, tree_spec in tree_specs.items():
        slot.set(unflatten(tree_spec))
        if id(slot.owner) in trace.return_cells:
            trace.return_values += [unflatten.values[leaf] for leaf in list_leaves(tree_spec)]
    trace.key_orders.apply_concrete_orders()


def trace_loop(condition: Tensor, step: Callable[[], Any]) -> None:
    """Trace `step`, which returns the next condition, into a `while` op.

    The loop variables and their types are not known in advance. The body is traced repeatedly, and their tree specs are
    widened until they reach a fixed point.
    """
    trace = require_trace()
    snapshot, loop_specs = Snapshot((step, trace.key_orders.by_dict_id)), {}
    widening_count = 0
    while True:
        first_object_index = len(trace.unflattened_objects)
        traced_block = _trace_iteration(trace, snapshot, loop_specs, step)
        if traced_block.raises:
            _reject_widened_error(traced_block, widening_count)
            trace.add_if(condition, [traced_block.block, Block()])
            return
        trace.key_orders.add_changes(snapshot, [(traced_block.dict_keys, traced_block.changes)])
        slots = list(loop_specs | traced_block.changes)
        initial_specs = _build_specs(trace, snapshot, _get_slot_values(slots, {}))
        final_specs = _build_specs(trace, snapshot, _get_slot_values(slots, traced_block.changes))
        join_specs = TreeSpecJoiner(trace.possible_values, is_loop=True)
        widened_specs = {
            slot: join_specs(loop_specs.get(slot, start), end)
            for slot, start, end in zip(slots, initial_specs, final_specs)
        }
        if compute_fingerprint(widened_specs.values()) == compute_fingerprint(loop_specs.values()):
            break
        if widening_count == _MAX_WIDENING_COUNT:
            unstable_slots = (
                slot
                for slot in slots
                if slot not in loop_specs
                or compute_fingerprint([widened_specs[slot]]) != compute_fingerprint([loop_specs[slot]])
            )
            raise _create_divergence_error(next(unstable_slots, slots[0]), step)
        loop_specs, widening_count = widened_specs, widening_count + 1
    output_leaves, flattener = list_leaves(*loop_specs.values()), Flattener(trace)
    with trace.enter_block(traced_block.block) as body:
        results = flattener.get_graph_values(flattener.assign_leaves(final_specs, loop_specs.values()), output_leaves)
        body.results = [trace.get_graph_value(traced_block.result), *results]
    reject_modified_copies(trace.unflattened_objects[first_object_index:])
    initial_values = flattener.get_graph_values(
        flattener.assign_leaves(initial_specs, loop_specs.values()), output_leaves
    )
    assign_slots(
        trace,
        loop_specs,
        GraphUnflattener(trace, dict(zip(output_leaves, trace.add_while(condition, initial_values, body)))),
    )


def _trace_iteration(
    trace: Trace, snapshot: Snapshot, loop_specs: dict[Slot, TreeSpec], step: Callable[[], Any]
) -> _TracedBlock:
    def run_iteration() -> Any:
        arguments = {leaf: trace.add_argument(leaf.type) for leaf in list_leaves(*loop_specs.values())}
        assign_slots(trace, loop_specs, GraphUnflattener(trace, arguments))
        return step()

    with trace.enter_block():
        return _trace_block(trace, snapshot, run_iteration)


def _reject_widened_error(traced_block: _TracedBlock, widening_count: int) -> None:
    """Raise `ConversionError` if the body raised only after widening, which means that it needs a concrete value."""
    if widening_count:
        cause = f" ({type(traced_block.error).__name__}: {traced_block.error!r})" if traced_block.error else ""
        raise ConversionError(
            f"This loop works in its first iteration, but fails once its loop variables are graph values{cause}.",
            "Give each loop variable the same type before the loop as inside it, or loop over a Python range.",
            traced_block.error and get_raise_location(traced_block.error),
        ) from traced_block.error


def _create_divergence_error(slot: Slot, step: Callable[[], Any]) -> ConversionError:
    name = f"`{slot.key}`" if slot.is_attribute or isinstance(slot.owner, dict) else "a list"
    for function in Snapshot((step,)).reachable.values():
        if type(function) is FunctionType:
            cells = zip(function.__code__.co_freevars, function.__closure__ or ())
            name = next((f"`{variable}`" for variable, cell in cells if cell is slot.owner), name)
    return ConversionError(
        f"This loop depends on a tensor, and each iteration gives {name} a new rank, structure or Python value.",
        "Keep it a tensor of one rank, a number, or a list of those.",
    )


def raise_if_handled(error: Exception, fails: Callable[[], Any]) -> None:
    """Trace `if fails(): raise error` if an enclosing `try` catches `error`; a kernel's own error cannot be caught."""

    def raise_error() -> None:
        raise error

    if any(isinstance(error, attempt.get_caught_types()) for attempt in require_trace().try_attempts):
        trace_branches(fails(), raise_error, lambda: None)
