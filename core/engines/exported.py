"""Maps the nested arguments and results of a model to the flat tensor lists of its export, and back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..isolation.flattening import flatten_in_export_order
from ..isolation.tree_utils import iter_named_leaves, map_leaves
from ..recording.run import NotExported, RunMetadata


class OutputLayout:
    """The position of each output of the exported model in the eager model's result."""

    def __init__(self, example: Any, indices: Mapping[str, int | None], output_spec: Sequence[int] | None) -> None:
        """`indices` has each tensor's index among the unpruned outputs, or None, by its path in `example`."""
        output_count = len(set(indices.values()) - {None})
        selected = [index % max(output_count, 1) for index in output_spec or range(output_count)]
        path_by_index = {index: path for path, index in reversed([*indices.items()])}
        self._example, self._indices, self._selected = example, indices, selected
        self._paths = [path for path, _ in iter_named_leaves("output", example)]
        self._returned_paths = [path_by_index.get(index, "") for index in selected]

    @classmethod
    def create_from_paths(cls, example: Any, output_paths: Sequence[str], tensor_type: type) -> OutputLayout:
        """Return the layout of files whose outputs are the leaves at `output_paths` of the eager result `example`."""
        tensor_paths = (path for path, leaf in iter_named_leaves("output", example) if isinstance(leaf, tensor_type))
        return cls(
            example, dict.fromkeys(tensor_paths) | {path: index for index, path in enumerate(output_paths)}, None
        )

    @classmethod
    def infer_from_example(
        cls, example: Any, tensor_type: type, count: int, output_spec: Sequence[int] | None
    ) -> OutputLayout:
        """Infer the layout of `count` outputs from the eager result `example`.

        An export returns a tensor once, and a number only if the program computes it.
        """
        leaves = list(flatten_in_export_order("output", example))
        distinct = [(path, id(leaf)) for path, leaf in leaves if isinstance(leaf, tensor_type)]
        repeated = [(path, path) for path, _ in distinct]
        with_numbers = [(path, path) for path, leaf in leaves if isinstance(leaf, tensor_type | int | float)]
        candidates = (keyed for keyed in (distinct, repeated, with_numbers) if len({key for _, key in keyed}) == count)
        keyed_paths = distinct if output_spec is not None else next(candidates, distinct)
        keys = list(dict.fromkeys(key for _, key in keyed_paths))
        return cls(example, {path: keys.index(key) for path, key in keyed_paths}, output_spec)

    def build_metadata(self) -> RunMetadata:
        """Return the record of which paths of the result the export returns, drops or loses."""
        return RunMetadata(
            returned_outputs=self._returned_paths,
            dropped_outputs=[path for path in self._paths if path not in self._indices],
            lost_outputs=[path for path, index in self._indices.items() if index is None],
        )

    def unflatten_outputs(self, outputs: Sequence[Any]) -> Any:
        """Return a copy of the example in which the items of `outputs` replace its tensors."""
        if len(outputs) != len(self._selected):
            return list(outputs)
        output_by_index, paths = dict(zip(self._selected, outputs)), iter(self._paths)

        def replace_leaf(leaf: Any) -> Any:
            if (path := next(paths)) not in self._indices:
                return leaf
            return None if (index := self._indices[path]) is None else output_by_index.get(index, NotExported())

        return map_leaves(replace_leaf, self._example)


def convert_to_list(outputs: Any) -> list[Any]:
    """Return the items of a list or tuple, or a list that contains the single value `outputs`."""
    return list(outputs) if isinstance(outputs, list | tuple) else [outputs]
