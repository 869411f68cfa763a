"""The Python state that a traced call assigns. The program updates tensors; other state must not affect later calls."""

from __future__ import annotations

import dis
import sys
from collections.abc import Callable, Iterable, Iterator
from types import CellType, FunctionType
from typing import Any

from ....base.references import iter_closure_cells
from ....base.span import Span
from ....ir.graph import Block, Op, Value
from ....source.code_objects import iter_nested_code
from ....staging.merging.snapshot import Slot, Snapshot
from ....staging.merging.tree_spec import (
    ConstantSpec,
    ContainerSpec,
    TreeSpec,
    TreeSpecBuilder,
    is_same_constant,
    list_leaves,
)
from ....staging.symbolic import UNDEFINED, wrap_tensor
from ....tensor.tensor import Tensor
from .dataflow import find_data_dependents, get_merge_sources, list_writes, number_values
from .side_effects import SideEffect
from .trace import PaddleTrace


def find_tensor_updates(trace: PaddleTrace, old_values: dict[Slot, Any]) -> dict[Slot, tuple[Any, Any]]:
    """Return the old and the new tensor of each slot that the program reads, and rebinds to a tensor of one type."""
    captured_ids = set(map(id, trace.captured_tensors.values()))
    pairs = {slot: (wrap_tensor(old_value), wrap_tensor(slot.get())) for slot, old_value in old_values.items()}
    return {
        slot: (old, new)
        for slot, (old, new) in pairs.items()
        if id(old) in captured_ids and isinstance(new, Tensor) and not new.weak and new.tensor_type == old.tensor_type
    }


def is_read_by_trace(trace: PaddleTrace, slot: Slot, old_value: Any) -> bool:
    """Return whether the call may have read the `old_value` of `slot`."""
    if not slot.is_attribute or slot in trace.merged_slots:
        return True
    default = slot.apply_class_default(old_value)
    return (
        (slot.key, id(default)) in trace.attributes_read
        or default is not UNDEFINED
        and slot.key in _list_method_owners(trace)
    )


def _list_method_owners(trace: PaddleTrace) -> set[str]:
    """Return the attribute names that converted code reads without the runtime: those that it calls."""
    codes = (inner_code for converted in trace.converted for inner_code in iter_nested_code(converted.code))
    return {name for code in codes for name in code.co_names}


class StateChecker:
    """Decides whether the state that the traced call left in `slots` changes a later call, by tracing that call."""

    def __init__(self, trace: PaddleTrace, snapshot: Snapshot, slots: list[Slot]) -> None:
        self._trace, self._snapshot, self._slots = trace, snapshot, slots

    def find_frozen_slots(self, first_outputs: list[Value], trace_call: Callable[[], list[Value]]) -> list[Slot]:
        """Return the slots that the program would freeze. `trace_call` traces the next call into the current block."""
        trace, first_specs = self._trace, self._describe_slots()
        statement_tracer = sys.gettrace()
        sys.settrace(None)  # this call is no part of the run
        try:
            with trace.enter_block() as second_call:
                second_call.results = trace_call()
                second_specs = self._describe_slots()
        except Exception:
            return self._slots
        finally:
            sys.settrace(statement_tracer)
        ops = [*trace.program.ops, *second_call.walk_ops()]
        random_values = [value for op in trace.program.ops if op in trace.random_ops for value in op.outputs]
        varying_values = [*trace.program.body.args, *random_values]
        input_dependents = find_data_dependents(ops, varying_values)
        direct_dependents = find_data_dependents(ops, varying_values, follows_conditions=False)
        write_targets = {write.inputs[0] for write in list_writes([second_call])}
        frozen_slots, has_constant_state = [], False
        for slot in self._slots:
            values, next_values = (self._list_values(specs[slot]) for specs in (first_specs, second_specs))
            dependents = find_data_dependents(ops, values)
            # The inputs may decide whether a cache is filled, if they do not determine its contents.
            is_cache = _is_computed_and_used(values, trace.program.ops)
            carried_values = (direct_dependents if is_cache else input_dependents).intersection(values)
            carried_dependents = find_data_dependents(ops, carried_values)
            has_constant_state |= not values
            if (
                not carried_dependents.isdisjoint(second_call.results)
                or not _has_same_constants(first_specs[slot], second_specs[slot])
                or not write_targets.isdisjoint(set(values) - set(trace.program.parameters))
                or _is_recomputed_from(next_values, set(values), dependents, second_call)
            ):
                frozen_slots.append(slot)
        if not frozen_slots and has_constant_state and not _has_same_results(trace, first_outputs, second_call):
            return [slot for slot in self._slots if not self._list_values(first_specs[slot])]
        return frozen_slots

    def _describe_slots(self) -> dict[Slot, TreeSpec]:
        build_spec = TreeSpecBuilder(self._snapshot.__contains__, {})
        return {slot: build_spec(slot.get()) for slot in self._slots}

    def _list_values(self, tree_spec: TreeSpec) -> list[Value]:
        sources = (leaf.source for leaf in list_leaves(tree_spec))
        return [value for source in sources if (value := source if type(source) is Value else source.graph_value)]


def _has_same_constants(first: Any, second: Any) -> bool:
    """Return whether the Python values of two tree specs are equal. Their graph values may differ."""
    if type(first) is ConstantSpec and type(second) is ConstantSpec:
        is_array = hasattr(first.value, "tobytes") and type(first.value) is type(second.value)
        return (
            first.value.tobytes() == second.value.tobytes() if is_array else is_same_constant(first.value, second.value)
        )
    if type(first) is ContainerSpec and type(second) is ContainerSpec:
        return first.kind == second.kind and all(
            _has_same_constants(part, second.parts[key]) for key, part in first.parts.items()
        )
    return bool(list_leaves(first) and list_leaves(second))


def _is_recomputed_from(next_values: list[Value], values: set[Value], dependents: set[Value], block: Block) -> bool:
    """Return whether one of `next_values` is, on some path of `block`, computed from `values` and not one of them."""
    return not dependents.isdisjoint(_find_origins(next_values, block.walk_ops()) - values)


def _is_computed_and_used(values: list[Value], ops: list[Op]) -> bool:
    """Return whether `ops` compute one of `values` and use it directly, as the call that fills a cache does."""
    constants = {op.outputs[0] for op in ops if op.kind == "constant" and not op.attrs["value"].ndim}
    origins = _find_origins(values, ops) - constants
    return any(not origins.isdisjoint(op.inputs) for op in ops if not op.blocks and op.kind != "probe")


def _find_origins(values: Iterable[Value], ops: Iterable[Op]) -> set[Value]:
    """Return the values that the branches and loops among `ops` may select as one of `values`."""
    sources, visited, pending = get_merge_sources(ops), set(), list(values)
    while pending:
        if (value := pending.pop()) not in visited:
            visited.add(value)
            pending += sources.get(value, ())
    return visited - sources.keys()


def _has_same_results(trace: PaddleTrace, first_outputs: list[Value], second_call: Block) -> bool:
    numbers: dict[Any, int] = {}
    keys: dict[Any, int] = {}
    for block in (trace.program.body, second_call):
        number_values(block, numbers, keys)
    first, second = ([numbers.get(value, value) for value in values] for values in (first_outputs, second_call.results))
    return first == second


def describe_frozen_slot(trace: PaddleTrace, snapshot: Snapshot, slot: Slot) -> SideEffect:
    """Return the side effect for `slot`, with the statement that assigns it or that uses its container."""
    links = [slot, *(link for link, value in snapshot.find_links_to([slot.owner]) if value is slot.owner)]
    functions = list(trace.converted.values())
    is_variable = (
        slot.is_attribute or type(slot.owner) is CellType or any(slot.owner is each.__globals__ for each in functions)
    )
    for link in links if is_variable else links[1:]:
        name = _get_slot_name(link, functions)
        if location := next(_iter_accesses(functions, name, "STORE_" if link is slot else "LOAD_"), None):
            break
    else:
        name, location = str(slot.key), None
    return SideEffect(
        "state",
        f"`{name}` carries Python state from one call to the next. The files would keep its value of the first call.",
        "Keep the state in a buffer of a fixed shape, or pass it in and return it as a tensor.",
        location,
    )


def _get_slot_name(slot: Slot, functions: list[FunctionType]) -> str:
    cells = (pair for function in functions for pair in iter_closure_cells(function))
    return next((name for name, cell in cells if cell is slot.owner), str(slot.key))


def _iter_accesses(functions: Iterable[FunctionType], name: str, opname_prefix: str) -> Iterator[Span]:
    for code in (inner_code for function in functions for inner_code in iter_nested_code(function.__code__)):
        line_starts, line = dict(dis.findlinestarts(code)), code.co_firstlineno
        for instruction in dis.get_instructions(code):
            line = line_starts.get(instruction.offset) or line
            if instruction.argval == name and instruction.opname.removeprefix(opname_prefix) in (
                "ATTR",
                "GLOBAL",
                "DEREF",
            ):
                yield Span(code.co_filename, line)
