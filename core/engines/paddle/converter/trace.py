"""The trace of a Paddle model: a `Trace` that also adds opaque ops and evaluates constants."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ....ir.builder import activate_builder
from ....ir.graph import Block, Op, Value
from ....ir.ops import Operand
from ....ir.types import TensorType, Type
from ....staging.calls import call
from ....staging.symbolic import is_graph_number, wrap_tensor
from ....staging.trace import Trace, require_trace
from ....tensor.promotion import FLOAT, convert_to_dtype, get_dtype_kind
from ....tensor.tensor import Tensor, wrap_graph_value
from ....transform.errors import ConversionError
from .constants import ConstantEvaluator
from .dataflow import HAS_VARIABLE_SIZE, UNAFFECTED_VALUES, is_write
from .opaque_ops import CallFailure, CallType, OpaqueCall, TypeInference, fill_result, is_shape_error
from .static_graph import map_nested

_MAX_FOLDED_SIZE_COUNT = 16
_MAX_MESSAGE_LENGTH = 400
Args = tuple[Any, ...]
Keywords = dict[str, Any]


class StaticCallError(ConversionError):
    """The error for a call that Paddle's static API rejects. `eager_error` is set if eager mode rejects it too."""

    eager_error: Exception | None = None


class OpBudgetExceeded(BaseException):
    """Raised if a trace adds more than its `max_op_count` ops."""


class PaddleTrace(Trace):
    """The graph builder for a Paddle model. With `folds_constants`, Python code may read the data of a constant."""

    def __init__(self, name: str, max_recursion_depth: int, folds_constants: bool, max_op_count: float) -> None:
        super().__init__(name, call, max_recursion_depth, rewrites_operators=True)
        self.constants = ConstantEvaluator(folds_constants)
        self.random_ops: set[Op] = set()
        self.op_count, self._max_op_count = 0, max_op_count  # discarded ops count too
        self._type_inference = TypeInference()

    def add_op(
        self,
        kind: str,
        inputs: list[Any],
        types: Sequence[Type],
        attrs: dict[str, Any] | None = None,
        blocks: Sequence[Block] = (),
        is_random: bool = False,
    ) -> Op:
        self.op_count += 1
        if self.op_count > self._max_op_count:
            raise OpBudgetExceeded
        op = super().add_op(kind, inputs, types, attrs, blocks)
        self.constants.record_op(op, is_random)
        if is_write(op):
            op.attrs[UNAFFECTED_VALUES] = frozenset(self.return_values)
        if is_random:
            self.random_ops.add(op)
        return op

    def capture_tensor(self, tensor: Any, type: Type) -> Value:
        value = super().capture_tensor(tensor, type)
        self.constants.parameters[value] = tensor.eager_tensor
        return value

    def read_constant(self, tensor: Tensor) -> np.ndarray | None:
        """Return the data of `tensor` if it depends on no input, and otherwise None."""
        return self.constants.evaluate(self.get_graph_value(tensor))

    def fold_sizes(self, argument: Any) -> Any:
        """Return `argument` with Python ints for the constant integer scalars in it, if it is a list or a tuple."""
        if not isinstance(argument, list | tuple) or hasattr(argument, "_fields"):
            return argument
        folded_items = [self.read_small_integers(item, 0) for item in argument]
        return tuple(folded_items) if isinstance(argument, tuple) else folded_items

    def read_small_integers(self, item: Any, rank: int) -> Any:
        """Return `item` as Python ints if it is a small constant integer tensor of `rank`, and otherwise unchanged."""
        if not (isinstance(item, Tensor) and item.ndim == rank and "int" in item.tensor_type.dtype):
            return item
        is_small = all(size is not None and size <= _MAX_FOLDED_SIZE_COUNT for size in item.tensor_type.shape)
        array = self.read_constant(item) if is_small else None
        return item if array is None else array.tolist()

    def add_opaque_call(
        self,
        name: str,
        function: Callable[..., Any],
        args: Args,
        kwargs: Keywords,
        convert_source: Callable[[], Any] | None = None,
    ) -> Any:
        """Add the op `name` that calls Paddle's `function`, and return its result. May raise `StaticCallError`.

        `convert_source` traces the function's source instead. It is preferred if that reads a dynamic dimension,
        or leads to `pad`, which has an equivalent form.
        """
        args, kwargs = map_nested(wrap_tensor, (args, kwargs))
        expected_types = None
        if any(map(is_graph_number, (*args, *kwargs.values()))):
            args, kwargs, expected_types = self._cast_graph_numbers(function, args, kwargs)
        for arguments in self._list_argument_forms(args, kwargs):
            opaque_call, operands = _build_call(function, *arguments)
            call_type = self._infer_call(opaque_call, operands)
            if isinstance(call_type, CallType):
                has_pad_op = any(op_name == "pd_op.pad" for op_name, _ in call_type.static_ops)
                if (call_type.reads_sizes or has_pad_op) and convert_source:
                    op_count = len(self.block.ops)
                    with contextlib.suppress(Exception):
                        return convert_source()
                    del self.block.ops[op_count:]
                    self.dynamic_sizes.clear()
                return self._add_call(name, opaque_call, operands, call_type, expected_types)
        raise self._create_call_error(name, function, args, kwargs)

    def _list_argument_forms(self, args: Args, kwargs: Keywords) -> Iterator[tuple[Args, Keywords]]:
        """Yield equivalent arguments. Constant sizes come first, since they give static result shapes."""
        yield tuple(map(self.fold_sizes, args)), {key: self.fold_sizes(item) for key, item in kwargs.items()}
        yield args, kwargs
        yield map_nested(lambda item: self.read_small_integers(item, 0), (args, kwargs))

    def _infer_call(self, opaque_call: OpaqueCall, operands: list[Tensor]) -> CallType | CallFailure:
        with activate_builder(None):
            return self._type_inference.infer_call(opaque_call, [operand.tensor_type for operand in operands])

    def _add_call(
        self,
        name: str,
        opaque_call: OpaqueCall,
        operands: list[Tensor],
        call_type: CallType,
        expected_types: list[TensorType] | None,
    ) -> Any:
        outputs = []
        if call_type.output_types:
            inputs, attrs = list(map(self.get_graph_value, operands)), opaque_call._asdict()
            attrs[HAS_VARIABLE_SIZE] = call_type.has_variable_size
            op = self.add_op(name, inputs, call_type.output_types, attrs, is_random=call_type.is_random)
            outputs = list(map(wrap_graph_value, op.outputs))
        if expected_types and len(expected_types) == len(outputs):
            outputs = [convert_to_dtype(output, expected.dtype) for output, expected in zip(outputs, expected_types)]
        return fill_result(call_type, operands, outputs)

    def _cast_graph_numbers(
        self, function: Callable[..., Any], args: Args, kwargs: Keywords
    ) -> tuple[Args, Keywords, list[TensorType] | None]:
        """Return the arguments with each graph number in the dtype that Paddle gives a Python number in its place.

        The third item has the result types of the call with Python numbers, or is None if that call fails.
        """

        def infer_with_example(varied_number: Any = None, example: Any = None) -> list[TensorType] | None:
            def replace_number(item: Any) -> Any:
                if item is varied_number and item is not None:
                    return example
                return (True, 1, 1.0, 1j)[get_dtype_kind(item)] if is_graph_number(item) else item

            replaced_kwargs = {key: replace_number(item) for key, item in kwargs.items()}
            call_type = self._infer_call(*_build_call(function, tuple(map(replace_number, args)), replaced_kwargs))
            return call_type.output_types if isinstance(call_type, CallType) else None

        if not (expected_types := infer_with_example()):
            return args, kwargs, None
        dtypes = [
            *(
                item.tensor_type.dtype
                for item in (*args, *kwargs.values())
                if isinstance(item, Tensor) and not item.weak
            ),
            expected_types[0].dtype,
        ]

        def cast_number(item: Any) -> Any:
            if not is_graph_number(item):
                return item
            # A size or an axis rejects a float, or changes the shape of the result.
            varied_types = infer_with_example(item, 2.5) or ()
            if [each.shape for each in varied_types] != [each.shape for each in expected_types]:
                is_scale = get_dtype_kind(item) == FLOAT and len(dtypes) > 1  # Paddle reads a scale factor as float32
                return convert_to_dtype(item, "float32") if is_scale else item
            accepted_kind = "float" if get_dtype_kind(item) == FLOAT else "t"  # every float and integer dtype
            return convert_to_dtype(item, next((each for each in dtypes if accepted_kind in each), dtypes[-1]))

        return tuple(map(cast_number, args)), {key: cast_number(item) for key, item in kwargs.items()}, expected_types

    def _create_call_error(self, name: str, function: Callable[..., Any], args: Args, kwargs: Keywords) -> Exception:
        opaque_call, operands = _build_call(function, args, kwargs)
        failure = self._infer_call(opaque_call, operands)
        assert isinstance(failure, CallFailure)
        reason = f"{failure.error_type.__name__}: {failure.message[:_MAX_MESSAGE_LENGTH]}"
        error = StaticCallError(
            f"Paddle cannot add this call of `{name}` to a static program.\n{reason}",
            "Use another function of Paddle's, or make its arguments constants.",
        )
        with activate_builder(None):
            if is_shape_error(opaque_call, [operand.tensor_type for operand in operands]):
                error.eager_error = ValueError(failure.message)
        return error


def _build_call(function: Callable[..., Any], args: Args, kwargs: Keywords) -> tuple[OpaqueCall, list[Tensor]]:
    operands: list[Tensor] = []

    def replace_tensor(item: Any) -> Any:
        if not isinstance(item, Tensor):
            return item
        operands.append(item)
        return Operand(len(operands) - 1)

    return OpaqueCall(function, *map_nested(replace_tensor, (args, kwargs))), operands


def require_paddle_trace() -> PaddleTrace:
    """Return the active trace, which must be that of a Paddle model."""
    trace = require_trace()
    assert isinstance(trace, PaddleTrace)
    return trace
