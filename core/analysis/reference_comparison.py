"""Compares the eager results of an edited model with those of its reference, and finds where they start to differ."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import islice

import numpy as np

from ..recording.events import ValueInfo
from .alignment import TimelineNode
from .comparison import compare_arrays
from .run_comparison import RunComparison

_MAX_COMPARED_VALUE_COUNT = 16  # for each value of the edited model whose digest the reference lacks

ValueType = tuple[str | None, tuple[int | None, ...] | None]  # a dtype and a shape


class ReferenceValues:
    """The tensors that the reference computed in one call. `read_array` returns the data of a key."""

    def __init__(self, values: Iterable[tuple[ValueType, str]], read_array: Callable[[str], np.ndarray]) -> None:
        self._read_array = read_array
        self._keys_by_type: dict[ValueType, dict[str, None]] = defaultdict(dict)
        for value_type, key in values:
            self._keys_by_type[value_type][key] = None

    def __bool__(self) -> bool:
        return bool(self._keys_by_type)

    def has_value(self, value_info: ValueInfo, comparison: RunComparison) -> bool:
        """Return whether the reference computed `value_info`, a value of `comparison`, within the tolerance."""
        keys = self._keys_by_type.get((value_info.dtype, value_info.shape), {})
        if value_info.key is None or value_info.key in keys or not comparison.store.has_data(value_info.key):
            return True
        array = comparison.store.read(value_info.key)
        return any(
            compare_arrays(self._read_array(key), array).status != "differs"
            for key in islice(keys, _MAX_COMPARED_VALUE_COUNT)
        )


def find_first_new_value(comparison: RunComparison, call: int, reference: ReferenceValues) -> TimelineNode | None:
    """Return the first statement of `call` whose value the reference lacks, as it lacks all from there to the result.

    The search stops at a value that both models compute, so an edit that only regroups statements is not reported.
    """
    exit_node = comparison.exit_nodes.get(call)
    if exit_node is None or not reference:
        return exit_node
    pending, visited, new_nodes = [exit_node], {exit_node}, []
    while pending:
        node = pending.pop()
        tensors = [leaf for write in node.event.writes for _, leaf in write.leaves if leaf.is_tensor]
        if tensors and all(reference.has_value(tensor, comparison) for tensor in tensors):
            continue
        if tensors and node.event.role == "statement":
            new_nodes.append(node)
        inputs = {origin.node for origin in comparison.dependence.get_inputs(node)} - visited
        visited |= inputs
        pending += (input_node for input_node in inputs if input_node.event.call == call)
    return min(new_nodes, key=lambda node: node.index, default=exit_node)
