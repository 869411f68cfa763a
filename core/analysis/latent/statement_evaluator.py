"""Evaluates a recorded statement on abstract values, given the values that it read."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Collection, Mapping
from dataclasses import replace

from ...recording.events import Read, VariableLocation
from ...source.statements import AttributeChain, get_attribute_chain
from ..alignment import TimelineNode
from .calls import get_function_name
from .expressions import METADATA_ATTRIBUTES, ExpressionEvaluator
from .intervals import UNBOUNDED, Interval, build_point
from .operations import compute_draw_bounds
from .sources import build_call_taint
from .values import UNKNOWN, AbstractValue, build_container, convert_read, derive_opaque_value, derive_value, get_number

_CLOCKS = frozenset(
    f"time.{name}{suffix}" for name in ("time", "monotonic", "perf_counter", "process_time") for suffix in ("", "_ns")
)
_NEXT = "builtins.next"


def reads_changing_function(node: TimelineNode) -> bool:
    """Return whether the statement names a clock or `next`, which give a new value in each call."""
    return any(read.value_info.text in _CLOCKS or read.value_info.text == _NEXT for read in node.event.reads)


class StatementEvaluator(ExpressionEvaluator):
    """Evaluates the expressions of the statement at `node`."""

    def __init__(
        self,
        node: TimelineNode,
        variables: Mapping[VariableLocation, AbstractValue],
        callee_results: Mapping[ast.AST, AbstractValue],
        *,
        is_replayed: bool,
        generator_names: Collection[str],
    ) -> None:
        """`variables` holds the tainted variables. `generator_names` are the random generators that `node` advances."""
        super().__init__(self._read_variable, callee_results)
        self._node, self._variables = node, variables
        self._is_replayed, self._generator_names = is_replayed, generator_names
        self._reads = {tuple(read.name.split(".")): read for read in node.event.reads}

    def _find_read(self, chain: AttributeChain) -> Read | None:
        return next(filter(None, (self._reads.get(chain[:length]) for length in range(len(chain), 0, -1))), None)

    def _read_variable(self, chain: AttributeChain) -> AbstractValue:
        read = self._find_read(chain)
        attributes = chain[len(read.locations) :] if read else ()
        if not read or (attributes and attributes[0] in METADATA_ATTRIBUTES):
            return UNKNOWN
        recorded, value = convert_read(read), self._variables.get(read.locations[-1])
        if value is None and (owner := next(filter(None, map(self._variables.get, read.locations)), None)):
            suffix = "".join(f".{location.name}" for location in read.locations[-1:])
            value = derive_opaque_value((owner,)) if owner.items is None else owner.items.get(suffix)
        if attributes:
            return derive_opaque_value((value or recorded,))
        if value is None or not value.taint:
            return recorded
        if value.items is not None:
            tainted_items = {suffix: item for suffix, item in value.items.items() if item.taint}
            return build_container({**(recorded.items or value.items), **tainted_items}, recorded.length)
        return self._include_recorded_numbers(value, read) if value.bounds else replace(value, bounds=_get_range(read))

    def _include_recorded_numbers(self, value: AbstractValue, read: Read) -> AbstractValue:
        """Extend the range of `value` to the numbers that `read` gave in the eager run and at conversion."""
        bounds, static_reads = value.bounds or UNBOUNDED, self._node.static.reads if self._node.static else ()
        for side_read in (read, *(other for other in static_reads if other.name == read.name)):
            if (number := get_number(side_read.value_info)) is not None:
                bounds = bounds.join(build_point(number))
        return replace(value, bounds=bounds)

    def evaluate_item(self, container: AbstractValue, key: ast.expr) -> AbstractValue:
        if container.taint and container.taint.is_lost_write:
            if all(pair.comparison and pair.comparison.status == "same" for pair in self._node.pairs):
                container = replace(container, taint=None, items=None)  # the lost write may not affect this item
        return super().evaluate_item(container, key)

    def evaluate_call(self, node: ast.Call) -> AbstractValue:
        if not self._is_replayed:
            return super().evaluate_call(node)
        reads = [read for part in ast.walk(node.func) if (read := self._reads.get(get_attribute_chain(part) or ()))]
        if generator := next((read for read in reads if read.name in self._generator_names), None):
            arguments = [self.evaluate(argument) for argument in (*node.args, *(item.value for item in node.keywords))]
            is_numpy = generator.value_info.type in ("RandomState", "Generator") or "numpy" in generator.value_info.text
            has_positional_limits = len(node.args) >= 2 or not node.keywords
            bounds = UNBOUNDED
            if has_positional_limits:
                bounds = compute_draw_bounds(get_function_name(node), arguments, is_numpy=is_numpy)
        elif any(read.value_info.text in _CLOCKS for read in reads):
            bounds = UNBOUNDED
        elif any(read.value_info.text == _NEXT for read in reads) and (iterator := self._find_persistent_read(node)):
            bounds = UNBOUNDED if iterator.value_info.type == itertools.count.__name__ else None
        else:
            return super().evaluate_call(node)
        return derive_value((AbstractValue(build_call_taint(self._node, ast.unparse(node))),), bounds)

    def _find_persistent_read(self, node: ast.Call) -> Read | None:
        """Return the read of the first argument of `node`, if that variable outlives the call."""
        read = self._reads.get(get_attribute_chain(node.args[0]) or ()) if node.args else None
        return read if read and read.locations[-1].scope in ("layer", "global") else None


def _get_range(read: Read) -> Interval | None:
    return UNBOUNDED if read.value_info.is_tensor else None
