"""Maps the arguments of a call to the inputs of the exported program."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import paddle

from ....base.errors import Dy2labError
from ....base.span import Span
from ....ir.types import TensorType
from ....isolation.flattening import flatten_in_export_order
from ....isolation.signature import get_parameter_names
from ....isolation.tree_utils import iter_named_leaves, map_leaves
from ....mini.jit.signature import is_type_compatible
from ....staging.merging.snapshot import get_attributes, is_attribute_container
from ....transform.errors import ConversionError
from .static_graph import get_tensor_type

InputSpec = paddle.static.InputSpec
_INPUT_TYPES = (paddle.Tensor, np.ndarray, InputSpec)


class ExampleCall:
    """The arguments of one call of `target`. Its tensors are the inputs, whose types `input_spec` may generalize."""

    def __init__(self, target: Any, args: tuple[Any, ...], kwargs: dict[str, Any], input_spec: Sequence[Any]) -> None:
        self._target, self._args, self._kwargs = target, args, kwargs
        self._specs = self.find_inputs(tuple(input_spec), {})
        self.inputs = self.find_inputs(args, kwargs)
        if len(self._specs) == len(self.inputs) and self._specs.keys() != self.inputs.keys():  # a flat spec
            self._specs = dict(zip(self.inputs, self._specs.values()))

    def _name_arguments(self, args: Sequence[Any], kwargs: dict[str, Any]) -> list[tuple[str, Any]]:
        return [*zip(get_parameter_names(self._target, len(args)), args), *sorted(kwargs.items())]

    def find_inputs(self, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
        """Return the tensors of a call by path, in the order of the program's inputs."""
        leaves = (leaf for pair in self._name_arguments(args, kwargs) for leaf in flatten_in_export_order(*pair))
        return {path: leaf for path, leaf in leaves if isinstance(leaf, _INPUT_TYPES)}

    def list_python_objects(self) -> Iterator[Any]:
        """Yield the leaves of the arguments that the model receives as they are."""
        return (
            leaf for _, leaf in iter_named_leaves("", (self._args, self._kwargs)) if not isinstance(leaf, _INPUT_TYPES)
        )

    def bind_inputs(self, create_input: Callable[[TensorType, str], Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Return a copy of the arguments in which `create_input(type, name)` replaces each tensor."""
        graph_inputs, used_names = {}, set()
        for path, example in self.inputs.items():
            spec = self._specs.get(path, example)
            name = (spec.name if isinstance(spec, InputSpec) else None) or _convert_to_identifier(path)
            while name in used_names:
                name += "_"
            used_names.add(name)
            input_type, example_type = _get_input_type(spec), _get_input_type(example)
            if not is_type_compatible(input_type, example_type):
                raise Dy2labError(
                    f"`input_spec` says that `{path}` is {input_type}, but the call passes {example_type}."
                )
            graph_inputs[path] = create_input(input_type, name)

        def replace_tensors(name: str, argument: Any) -> Any:
            paths = (path for path, _ in iter_named_leaves(name, argument))
            return map_leaves(lambda leaf: graph_inputs.get(next(paths), leaf), argument)

        args = tuple(replace_tensors(*pair) for pair in self._name_arguments(self._args, {}))
        return args, {name: replace_tensors(name, argument) for name, argument in self._kwargs.items()}


def reject_hidden_inputs(python_objects: Iterable[Any], parameters: Iterable[Any], location: Span | None) -> None:
    """Raise `ConversionError` if one of the program's `parameters` belongs to an argument that is not a layer."""
    for argument in python_objects:
        if is_attribute_container(type(argument)) and not callable(argument):
            attribute_ids = {id(leaf) for _, leaf in iter_named_leaves("", get_attributes(argument))}
            if not attribute_ids.isdisjoint(map(id, parameters)):
                raise ConversionError(
                    f"An argument is a {type(argument).__name__} with tensors, which the files would freeze.",
                    "Pass the tensors in a tuple, a list, a dict or a dataclass.",
                    location,
                )


def _get_input_type(value: Any) -> TensorType:
    return get_tensor_type(InputSpec.from_numpy(value) if isinstance(value, np.ndarray) else value)


def _convert_to_identifier(path: str) -> str:
    return "_".join("".join(character if character.isalnum() else " " for character in path).split()) or "input"
