"""Traces one call into a program. This may take several attempts; each restores the user's objects afterwards."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from types import FunctionType
from typing import Any, NamedTuple

from ...base.span import Span
from ...executor import RunTimeoutError
from ...ir.builder import GraphValueError, activate_builder
from ...ir.graph import Value
from ...ir.prune import prune_program
from ...ir.types import Type
from ...staging.calls import RecursionBudgetExceeded, call
from ...staging.effects import emit_raise
from ...staging.merging.flattening import GraphUnflattener, reject_modified_copies
from ...staging.merging.key_order import Keys, is_order_preserved
from ...staging.merging.snapshot import Slot, Snapshot
from ...staging.merging.tree_spec import TreeSpec, TreeSpecBuilder, list_leaves
from ...staging.regions import INTERNAL_ERRORS, Unreachable, assign_slots
from ...staging.symbolic import UNDEFINED, find_nested, is_data_dependent
from ...staging.trace import Trace
from ...staging.user_code import is_user_function
from ...tensor.nn.layer import Layer
from ...tensor.tensor import Tensor, wrap_graph_value
from ...transform.errors import ConversionError, get_raise_location
from ...transform.origin import is_converted
from ...transform.pipeline import ConvertedCode, get_converted_code
from .concrete import Binder, ConcreteProgram, Reordering
from .overflow_checks import remove_counter_checks
from .signature import Signature
from .state import build_guards, find_state_slots, read_state
from .state_inputs import StateInputSpecs, widen_specs

ConvertedFunctions = dict[int, tuple[ConvertedCode, FunctionType]]  # by the id of the original code
# Limits on block nesting, which a saved program caps at 40. A branching recursion is retraced with the next one.
RECURSION_DEPTHS = (32, 16, 12, 9, 7, 5)
_MAX_WIDENING_COUNT = 4


class _TraceResult(NamedTuple):
    concrete: ConcreteProgram
    side_effects: dict[Slot, Any]  # Python side effects, applied once if this attempt is kept


@dataclass
class CallTracer:
    """Traces one call of `function` with `args` and `kwargs`."""

    function: Any
    bind: Binder
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    written_slots: Iterable[Slot]  # by the function's other programs; they are state even if this one only reads them
    converted: ConvertedFunctions  # receives each converted function, even if tracing then fails

    def trace_program(self) -> ConcreteProgram:
        """Return the program of the call, and apply its Python side effects once."""
        function = getattr(self.function, "__func__", self.function)
        if is_user_function(function) and not is_converted(function.__code__):
            get_converted_code(function)  # raises if the target has no source; only a callee may run unconverted
        trace_result = self._trace_with_retries({})
        if not trace_result.side_effects:  # the next call may depend on those as well as on the new state
            trace_result = self._retrace_with_state_inputs(trace_result)
        for slot, value in trace_result.side_effects.items():
            slot.set(value)
        return trace_result.concrete

    def _retrace_with_state_inputs(self, first_result: _TraceResult) -> _TraceResult:
        """Return a program that also accepts the state that it produces, or `first_result` if there is none."""
        latest_result = first_result
        for _ in range(_MAX_WIDENING_COUNT):
            guards = latest_result.concrete.guards
            state_input_specs = widen_specs(
                guards.state_input_specs, [*guards.slots, *guards.state_input_specs], latest_result.concrete.writes
            )
            if state_input_specs is None:
                return latest_result
            try:
                latest_result = self._trace_with_retries(state_input_specs)
            except RunTimeoutError:
                raise
            except Exception:  # the function needs a concrete value of its state
                break
        return first_result

    def _trace_with_retries(self, state_input_specs: StateInputSpecs) -> _TraceResult:
        name = getattr(self.function, "__qualname__", type(self.function).__name__)
        depths, rewrites_operators = [*RECURSION_DEPTHS], False
        while depths:
            trace = Trace(name, call, depths[0], rewrites_operators)
            try:
                trace_result = self._trace_once(trace, state_input_specs)
                if rewrites_operators or not trace.key_orders.dicts:
                    return trace_result
                rewrites_operators = True  # an unconverted `|` or `**` would read a dict in the order of the trace
            except RecursionBudgetExceeded:
                del depths[0]
            except ConversionError as error:
                if rewrites_operators or not _may_need_operator_rewrite(error):
                    raise
                rewrites_operators = True
            finally:
                self.converted.update(
                    {id(function.__code__): (code, function) for code, function in trace.converted.items()}
                )
        raise create_recursion_error(self.function)

    def _trace_once(self, trace: Trace, state_input_specs: StateInputSpecs) -> _TraceResult:
        if isinstance(owner := getattr(self.function, "__self__", self.function), Layer):
            trace.register_layer(owner)
        arguments = Signature(lambda value_type, name: wrap_graph_value(_add_input(trace, value_type, name)))
        try:
            args, kwargs = self.bind(arguments, self.args, self.kwargs)
            trace.input_arguments = dict(zip(trace.program.body.args, enumerate(arguments.tensors)))
            roots = (self.function, *args, *kwargs.values())
            snapshot = Snapshot(roots)
            try:
                with activate_builder(trace):
                    _add_state_inputs(trace, state_input_specs)
                    result = trace_function(trace, self.function, args, kwargs)
            finally:
                dict_keys, changes = snapshot.get_dict_keys(), snapshot.roll_back()
                snapshot.restore_key_orders()
            return self._build_program(trace, result, changes, dict_keys, snapshot, roots, arguments, state_input_specs)
        except GraphValueError as error:
            raise ConversionError(error.what, error.fix, get_raise_location(error)) from error
        finally:
            arguments.restore_containers()

    def _build_program(
        self,
        trace: Trace,
        value: Any,
        changes: dict[Slot, Any],
        dict_keys: dict[int, Keys],
        snapshot: Snapshot,
        roots: tuple[Any, ...],
        arguments: Signature,
        state_input_specs: StateInputSpecs,
    ) -> _TraceResult:
        spec_builder = TreeSpecBuilder(lambda item: item in snapshot and not isinstance(item, (Tensor, tuple)), {})

        def build_spec(item: Any) -> TreeSpec:
            with activate_builder(trace):  # the trace has the key orders of dicts
                return spec_builder(item)

        result, writes, frozen = build_spec(value), {}, {}
        argument_ids = set(map(id, arguments.containers))
        for slot, new_value in ({slot: slot.get() for slot in state_input_specs} | changes).items():
            tree_spec = build_spec(new_value)
            if (
                id(slot.owner) in argument_ids
                or slot in state_input_specs
                or list_leaves(tree_spec)
                or read_state([slot]).tensors
            ):
                writes[slot] = tree_spec
            else:
                frozen[slot] = new_value
        reorderings = [
            Reordering(snapshot.reachable[dict_id], dict_keys[dict_id], build_spec(order))
            for dict_id, order in _find_reordered_dicts(trace, snapshot, dict_keys).items()
        ]
        outputs = list_leaves(result, *writes.values(), *(reordering.order for reordering in reorderings))
        with activate_builder(trace):
            trace.program.body.results = [trace.get_graph_value(leaf.source) for leaf in outputs]
        written_slots = dict.fromkeys((*writes, *self.written_slots))
        slots = [
            slot
            for slot in find_state_slots(written_slots, snapshot, trace, arguments)
            if slot not in state_input_specs
        ]
        state = read_state(slots)
        for slot in [slot for slot in frozen if any(slot.owner is container for container in state.containers)]:
            writes[slot] = build_spec(frozen.pop(slot))
        guards = build_guards(slots, state_input_specs, written_slots, roots, snapshot, trace, arguments)
        prune_program(trace.program)
        remove_counter_checks(trace.program)
        captured = {value.name: trace.captured_tensors[value.name] for value in trace.program.parameters}
        indices = {id(tensor): index for index, tensor in enumerate(state.tensors)}
        concrete = ConcreteProgram(
            program=trace.program,
            result=result,
            writes=writes,
            reorderings=reorderings,
            outputs=outputs,
            guards=guards,
            captured=captured,
            state_indices={name: indices[id(tensor)] for name, tensor in captured.items() if id(tensor) in indices},
            containers=[*arguments.containers, *state.containers],
            bind=self.bind,
            saved_order=arguments.order,
        )
        return _TraceResult(concrete, frozen)


def create_recursion_error(function: Any) -> ConversionError:
    """Return the error for a `function` whose recursion exceeds the call budget at each of `RECURSION_DEPTHS`."""
    code = getattr(function, "__code__", None)
    return ConversionError(
        "This recursion depends on a tensor, and has too many branches to unroll.",
        "Write it as a loop.",
        code and Span(code.co_filename, code.co_firstlineno),
    )


def _find_reordered_dicts(trace: Trace, snapshot: Snapshot, final_keys: dict[int, Keys]) -> dict[int, Any]:
    """Return, by id, the final key order of each dict in `snapshot` that the program's writes would not give."""
    return {
        dict_id: trace.key_orders.by_dict_id.get(dict_id, UNDEFINED)
        for dict_id, initial_keys in snapshot.get_dict_keys().items()
        if dict_id in trace.key_orders.by_dict_id
        or not is_order_preserved(final_keys[dict_id], tuple(dict.fromkeys(initial_keys + final_keys[dict_id])))
    }


def _add_input(trace: Trace, value_type: Type, name: str) -> Value:
    used_names = {value.name for value in trace.program.body.args}
    return trace.add_argument(value_type, name if name not in used_names else f"{name}_{len(used_names)}")


def _add_state_inputs(trace: Trace, state_input_specs: StateInputSpecs) -> None:
    inputs = {
        leaf: _add_input(trace, leaf.type, str(slot.key))
        for slot in state_input_specs
        for leaf in list_leaves(state_input_specs[slot])
    }
    assign_slots(trace, state_input_specs, GraphUnflattener(trace, inputs))


def trace_function(trace: Trace, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Trace the outermost call, and return its result. An exception may become a `raise` op."""
    try:
        result = trace.call_user_code(function, *args, **kwargs)
    except Unreachable:
        return None
    except Exception as error:
        # Raise now, unless the message is data-dependent or an earlier `raise` op may execute first.
        can_raise_now = find_nested(error.args, is_data_dependent) is None and all(
            op.kind != "raise" for op in trace.program.body.walk_ops()
        )
        if can_raise_now or isinstance(error, INTERNAL_ERRORS):
            raise
        return emit_raise(error)
    reject_modified_copies(trace.unflattened_objects)
    return result


def _may_need_operator_rewrite(error: ConversionError) -> bool:
    """Return whether unconverted code, such as an operator method, requested a concrete value."""
    return isinstance(error.__cause__, GraphValueError) or error.is_data_request
