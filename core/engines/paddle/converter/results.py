"""Flattens the result of a traced call into the outputs of the program."""

from __future__ import annotations

from operator import itemgetter
from typing import Any, Literal, NoReturn

import numpy as np

from ....base.span import Span
from ....ir.types import TensorType
from ....isolation.flattening import flatten_in_export_order
from ....isolation.tree_utils import iter_named_leaves, map_leaves
from ....staging.choices import map_options, require_defined
from ....staging.host_arrays import HostArray
from ....staging.merging.tree_spec import TreeSpecBuilder, list_leaves
from ....staging.symbolic import NO_VALUE, UNDEFINED, Choice, SymbolicItems, is_layer, wrap_tensor
from ....tensor.arguments import create_constant
from ....tensor.methods import FUNCTIONS
from ....tensor.promotion import create_graph_number, get_dtype_kind, is_number
from ....tensor.tensor import Tensor, wrap_graph_value
from ....transform.errors import ConversionError
from .dataflow import find_data_dependents, get_merge_sources
from .trace import PaddleTrace

DYNAMIC_RESHAPE = "reshape_to_any_rank"  # an op whose result has the rank that its second operand gives


class OutputSlot:
    """A leaf of the result template, which the output `index` of the program replaces."""

    def __init__(self, tensor: Tensor, kind: Literal["tensor", "number", "array"]) -> None:
        self.tensor, self.kind, self.index = tensor, kind, -1


class ResultFlattener:
    """Replaces each tensor of a result with an `OutputSlot`. `location` is that of its errors."""

    def __init__(self, trace: PaddleTrace, location: Span | None) -> None:
        self._trace, self._location = trace, location

    def flatten_result(self, result: Any) -> tuple[Any, dict[str, OutputSlot]]:
        """Return the template of `result`, and its slots by path, in the order of the outputs."""
        template = self._convert_tree("output", result)
        leaves = flatten_in_export_order("output", template)
        slots = {path: leaf for path, leaf in leaves if type(leaf) is OutputSlot}
        for index, slot in enumerate(slots.values()):
            slot.index = index
        return template, slots

    def _raise_varying_structure(self, description: str, fix: str) -> NoReturn:
        what = f"The result contains {description} on a tensor or a dynamic dimension, and files have fixed outputs."
        raise ConversionError(what, fix, self._location)

    def _convert_tree(self, path: str, tree: Any) -> Any:
        if _contains_conditional_keys(tree):
            self._raise_varying_structure("a dict whose keys depend", "Give the dict the same keys on every path.")
        paths = iter([leaf_path for leaf_path, _ in iter_named_leaves(path, tree)])
        return map_leaves(lambda leaf: self._convert_leaf(next(paths), leaf), tree)

    def _convert_leaf(self, path: str, leaf: Any) -> Any:
        leaf = wrap_tensor(leaf)
        if type(leaf) is Choice:
            return self._convert_choice(path, leaf)
        if isinstance(leaf, Tensor):
            return OutputSlot(leaf, "number" if leaf.weak else "tensor")
        if type(leaf) is HostArray or (type(leaf) is np.ndarray and leaf.dtype.kind in "biufc"):
            return OutputSlot(leaf.tensor if type(leaf) is HostArray else create_constant(leaf), "array")
        if type(leaf) is SymbolicItems:
            self._raise_varying_structure(
                "a list whose length depends", "Join its items with `paddle.stack` or `paddle.concat`."
            )
        if list_leaves(TreeSpecBuilder(is_layer, {})(leaf)):
            raise ConversionError(
                f"`{path}` is a {type(leaf).__name__} that is made from tensors, and files give only tensors.",
                "Return the tensors in a tuple, a list, a dict or a dataclass.",
                self._location,
            )
        return leaf

    def _convert_choice(self, path: str, choice: Any) -> Any:
        """Return the template for `choice`. The program raises for an option that a valid input never selects."""
        invalid_options = [UNDEFINED, NO_VALUE, *([None] if self._is_set_by_first_iteration(choice) else [])]

        def is_valid(option: Any) -> bool:
            return not any(option is invalid_option for invalid_option in invalid_options)

        options = [wrap_tensor(option) for option in choice._options if is_valid(option)]

        def select_valid(convert: Any) -> Any:
            return map_options(
                choice, lambda option: convert(require_defined(option if is_valid(option) else UNDEFINED))
            )

        if len(options) == 1:
            return self._convert_tree(path, select_valid(lambda option: option))
        leaf_paths = {tuple(sorted(dict(iter_named_leaves(path, option)))) for option in options}
        if len(leaf_paths) == 1 and (path,) not in leaf_paths:  # containers that differ in their type or key order
            leaves = select_valid(lambda option: dict(sorted(iter_named_leaves(path, option), key=itemgetter(0))))
            paths = (leaf_path for leaf_path, _ in iter_named_leaves(path, options[0]))
            return self._convert_tree(path, map_leaves(lambda _: leaves[next(paths)], options[0]))
        tensors = [option for option in options if isinstance(option, Tensor) and not option.weak]
        are_numeric = all(isinstance(option, Tensor) or is_number(option) for option in options)
        if not are_numeric or len({tensor.tensor_type.dtype for tensor in tensors}) > 1:
            descriptions = sorted({_describe_option(option) for option in options})
            self._raise_varying_structure(
                f"`{path}`, which is {' or '.join(descriptions)} depending",
                "Return a tensor of one dtype on every path, with a flag if the caller needs one.",
            )
        widest = max(tensors or options, key=get_dtype_kind)
        if get_dtype_kind(widest) < max(map(get_dtype_kind, options)):
            self._raise_varying_structure(
                f"`{path}`, whose dtype depends", "Return a tensor of one dtype on every path."
            )
        dtype = _convert_to_tensor(widest).tensor_type.dtype
        ranks = {tensor.ndim for tensor in tensors} or {0}

        def convert_option(option: Any) -> Tensor:
            tensor = wrap_tensor(option)
            if is_number(tensor):
                tensor = FUNCTIONS["reshape"](FUNCTIONS["cast"](_convert_to_tensor(tensor), dtype), [1] * min(ranks))
            return tensor

        if len(ranks) == 1:
            return OutputSlot(select_valid(convert_option), "tensor" if tensors else "number")
        row, sizes = select_valid(lambda option: _split_shape(convert_option(option)))
        inputs, output_type = [row.graph_value, sizes.graph_value], TensorType((None,) * max(ranks), dtype)
        return OutputSlot(
            wrap_graph_value(self._trace.add_op(DYNAMIC_RESHAPE, inputs, [output_type]).outputs[0]), "tensor"
        )

    def _is_set_by_first_iteration(self, choice: Any) -> bool:
        """Return whether `choice` is None only if a loop has no iteration, and no input data decides that."""
        ops, selector = self._trace.program.ops, choice._selector.graph_value
        producers = {value: op for op in ops for value in op.outputs}
        loop = producers.get(selector)
        if loop is None or loop.kind != "while":
            return False
        last_selector = producers.get(get_merge_sources([loop])[selector][1])
        if last_selector is None or last_selector.kind != "constant":
            return False
        is_set = choice._options[int(last_selector.attrs["value"])] is not None
        return is_set and loop.inputs[0] not in find_data_dependents(ops, self._trace.program.body.args)


def _contains_conditional_keys(value: Any) -> bool:
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    has_optional_key = isinstance(value, dict) and any(
        type(part) is Choice and any(option is UNDEFINED for option in part._options) for part in dict.values(value)
    )
    return has_optional_key or any(map(_contains_conditional_keys, parts))


def _convert_to_tensor(value: Any) -> Tensor:
    return value if isinstance(value, Tensor) else create_graph_number(value)


def _split_shape(tensor: Tensor) -> tuple[Tensor, Tensor]:
    return FUNCTIONS["reshape"](tensor, [-1]), FUNCTIONS["shape"](tensor)


def _describe_option(option: Any) -> str:
    if option is None:
        return "None"
    if is_number(option):
        return "a number"
    return f"a {option.tensor_type.dtype} tensor" if isinstance(option, Tensor) else f"a {type(option).__name__}"
