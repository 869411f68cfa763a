"""A traced Paddle model, which can be saved or run as a program of Paddle's."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import paddle
from paddle.base import framework

from ....ir.graph import Program, Value
from ....isolation.tree_utils import map_leaves
from ..tensors import create_tensor
from .emission.emitter import StaticProgram, emit_program
from .inputs import ExampleCall
from .results import OutputSlot
from .side_effects import SideEffect


class TracedModel:
    """The IR of one call, with the eager tensor of each parameter and the structure of the arguments and the result."""

    def __init__(
        self,
        program: Program,
        parameters: dict[Value, Any],
        example: ExampleCall,
        template: Any,
        slots: dict[str, OutputSlot],
        side_effects: tuple[SideEffect, ...],
    ) -> None:
        self.program, self.side_effects = program, side_effects
        self.input_paths, self.output_paths = tuple(example.inputs), tuple(slots)
        self._parameters, self._example, self._template = parameters, example, template

    def select_inputs(self, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
        """Return the tensors of a call, in the order of the program's inputs."""
        inputs = self._example.find_inputs(args, kwargs)
        return [inputs[path] for path in self.input_paths]

    def unflatten_outputs(self, outputs: Sequence[Any]) -> Any:
        """Return the model's result for the `outputs` of the program, which are tensors or arrays."""

        def fill_slot(leaf: Any) -> Any:
            if type(leaf) is not OutputSlot:
                return leaf
            output = outputs[leaf.index]
            if leaf.kind == "array":
                return np.array(output)
            return output.item() if leaf.kind == "number" else output

        return map_leaves(fill_slot, self._template)

    def save(self, prefix: str) -> None:
        """Write `prefix`.json and `prefix`.pdiparams. Raises `ConversionError` for an op that has no static form."""
        static = emit_program(self.program, self._parameters, emits_probes=False)
        with framework._dygraph_guard(None), paddle.static.scope_guard(static.scope):
            save_inference_model: Any = paddle.static.save_inference_model  # its stub lacks `skip_prune_program`
            save_inference_model(
                prefix, static.inputs, static.outputs, None, program=static.program, skip_prune_program=True
            )

    def build_function(self) -> Callable[[Sequence[Any]], list[Any]]:
        """Return a function from the inputs to the outputs, which runs the program and its probes."""
        static = emit_program(self.program, self._parameters, emits_probes=True)
        executor = paddle.static.Executor(framework._current_expected_place())
        return lambda inputs: _run_program(executor, static, inputs)


def _run_program(executor: Any, static: StaticProgram, inputs: Sequence[Any]) -> list[Any]:
    feed = {
        value.name: (item if isinstance(item, paddle.Tensor) else create_tensor(item)).value().get_tensor()
        for value, item in zip(static.inputs, inputs)
    }
    with framework._dygraph_guard(None):
        outputs = executor.run(static.program, feed, static.outputs, scope=static.scope)
    return list(map(create_tensor, outputs))
