"""Reads the user's ONNX file."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ...base.errors import Dy2labError
from ...importer.program_truncation import ResultIndex
from ...ir.graph import Block, Program, Value
from ...ir.types import TensorType
from .requirements import import_package

SUFFIX = ".onnx"
_PADDLE_KINDS = {"if": "pd_op.if", "while": "pd_op.while"}


def is_onnx_path(path: str | None) -> bool:
    """Return whether `path` has the suffix of an ONNX file, in any letter case."""
    return path is not None and path.lower().endswith(SUFFIX)


class OnnxFile:
    """A parsed ONNX file, with its external data."""

    def __init__(self, path: str) -> None:
        self._onnx, self.path = import_package("onnx"), path
        if not os.path.isfile(path):
            raise Dy2labError(f"There is no ONNX file at {path}.")
        try:
            self._model = self._onnx.load(path, format="protobuf")
        except Exception as error:  # protobuf's and onnx's errors have no common base class
            raise Dy2labError(f"{path} is damaged, or is not an ONNX file.\n{error}") from error
        if not (self._model.graph.output and self._model.opset_import):
            raise Dy2labError(f"{path} is damaged, or is not an ONNX file: it lacks the outputs or the opset.")

    @property
    def opset(self) -> int | None:
        """The version of the default operator set, or None if the file does not use it."""
        return next((item.version for item in self._model.opset_import if item.domain in ("", "ai.onnx")), None)

    def read_signature(self) -> Program:
        """Return a program without ops that has the inputs and the outputs of the file."""
        graph = self._model.graph
        initializer_names = {tensor.name for tensor in graph.initializer}
        inputs = [self._convert_value(item) for item in graph.input if item.name not in initializer_names]
        return Program(Path(self.path).name, Block(inputs, [], list(map(self._convert_value, graph.output))))

    def _convert_value(self, value_info: Any) -> Value:
        tensor_type = value_info.type.tensor_type
        if tensor_type.elem_type not in self._onnx.helper.get_all_tensor_dtypes():
            raise Dy2labError(f"The input or output {value_info.name!r} of {self.path} must be a tensor.")
        sizes = (size.dim_value if size.HasField("dim_value") else -1 for size in tensor_type.shape.dim)
        is_bfloat16 = tensor_type.elem_type == self._onnx.TensorProto.BFLOAT16
        dtype = "bfloat16" if is_bfloat16 else self._onnx.helper.tensor_dtype_to_np_dtype(tensor_type.elem_type).name
        return Value(0, TensorType(tuple(None if size < 0 else size for size in sizes), dtype), value_info.name)

    def read_constants(self) -> list[np.ndarray]:
        """Return the initializers and the tensors of `Constant` nodes, those of sub-graphs included."""
        try:
            return list(map(self._onnx.numpy_helper.to_array, _iter_tensors(self._model.graph)))
        except (KeyError, TypeError, ValueError) as error:
            raise Dy2labError(f"{self.path} is damaged: it has an invalid tensor.\n{error}") from error

    def find_value_names(self, program: Program) -> dict[ResultIndex, str]:
        """Return the name in the file of each result of a top-level op of `program` that the file has.

        paddle2onnx names a value after the op's kind, the number of earlier ops of that kind, and the result's index.
        """
        graph, kind_counts, names = self._model.graph, Counter(), {}
        known_names = {name for node in graph.node for name in node.output}
        output_names = {value: output.name for value, output in zip(program.body.results, graph.output)}
        for op_index, op in enumerate(program.body.ops):
            kind = _PADDLE_KINDS.get(op.kind, op.kind)
            for result_index, value in enumerate(op.outputs):
                name = f"p2o.{kind}.{kind_counts[kind]}.{result_index}"
                if name in known_names or value in output_names:
                    names[ResultIndex(op_index, result_index)] = output_names.get(value, name)
            kind_counts[kind] += 1
        return names

    def expose_values(self, names: tuple[str, ...]) -> bytes:
        """Add the values `names` to the outputs, and return the serialized model."""
        outputs = self._model.graph.output
        output_names = {output.name for output in outputs}
        outputs.extend(self._onnx.ValueInfoProto(name=name) for name in names if name not in output_names)
        return self._model.SerializeToString()


def _iter_tensors(graph: Any) -> Iterator[Any]:
    yield from graph.initializer
    for attribute in (attribute for node in graph.node for attribute in node.attribute):
        if attribute.HasField("t"):
            yield attribute.t
        elif attribute.HasField("g"):
            yield from _iter_tensors(attribute.g)
