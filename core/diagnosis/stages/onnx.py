"""Finds the op that paddle2onnx does not convert correctly, or the fault of the user's ONNX file."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...analysis.comparison import compare_arrays
from ...analysis.run_comparison import RunComparison
from ...base.causes import Cause
from ...base.errors import Dy2labError
from ...base.span import Span
from ...base.text_format import format_list
from ...engines.onnx.files import OnnxFile
from ...engines.onnx.runtime import OnnxConversionError
from ...engines.target import TargetContext
from ...ir.graph import Program
from ...ir.types import TensorType
from ...report.model import Finding
from .op_bisection import FaultyOp, TruncatedRuns
from .runner import StageRunner
from .symptom import build_finding

_LOGGED_ERROR = re.compile(r"\[ERROR\](?:\[Paddle2ONNX\])?\s*(.+)")
_MAX_LISTED_NAMES = 8
_OPSET_RANGE = range(7, 20)  # that paddle2onnx accepts


def explain_conversion_fault(runner: StageRunner, comparison: RunComparison, faulty_op: FaultyOp | None) -> Finding:
    """Return the finding for `comparison`, a new conversion that fails or differs at `faulty_op`."""
    span, failure = _get_span(runner, faulty_op), comparison.failure
    subject = f"`{faulty_op.name}`" if faulty_op else "the program"
    fix = "Write this line with other ops, or deploy the saved files with Paddle's predictor."
    if failure and faulty_op and faulty_op.op.blocks:
        fix = "Move this control flow out of the model, or deploy the saved files with Paddle's predictor."
    if failure and (logged_errors := _LOGGED_ERROR.findall(failure.detail)):
        message = f"The exported model matches, but paddle2onnx cannot convert {subject}.\n" + " ".join(logged_errors)
        finding = Finding(*span, Cause.ONNX, message, fix, detail=failure.detail)
    else:
        if failure and failure.error_type == OnnxConversionError.__name__:
            message = f"paddle2onnx cannot convert {subject}"
        else:
            message = f"{subject} {'fails' if failure else 'gives other values'} in onnxruntime"
        finding = build_finding(comparison, span, Cause.ONNX, f"The exported model matches, but {message}.", fix)
    return replace(finding, evidence="experiment" if faulty_op else "recording")


def select_opset(file: OnnxFile, default: int) -> int:
    """Return the opset for a new conversion that is to be compared with `file`."""
    return file.opset if file.opset is not None and file.opset in _OPSET_RANGE else default


def require_same_model(target_context: TargetContext, file: OnnxFile, program: Program | None) -> None:
    """Raise `Dy2labError` if the outputs or the weights of `file` show that it is not a conversion of the model."""
    prefix = f"{file.path} comes from another model than `{target_context.name}`"
    actual = [value.type for value in file.read_signature().body.results]
    expected = [value.type for value in program.body.results] if program else actual
    if len(actual) != len(expected) or not all(map(_may_have_same_shape, actual, expected)):
        actual_text, expected_text = (format_list(map(str, types), _MAX_LISTED_NAMES) for types in (actual, expected))
        raise Dy2labError(f"{prefix}: it returns {actual_text}, and the model returns {expected_text}.")
    sizes = {array.size for array in file.read_constants()}
    weights = {name: array for name, array in _iter_weights(target_context, program) if array.ndim > 1}
    missing_names = [f"`{name}`" for name, array in weights.items() if array.size not in sizes]
    if 2 * len(missing_names) > len(weights):
        raise Dy2labError(f"{prefix}: it has no tensor of the size of {format_list(missing_names, _MAX_LISTED_NAMES)}.")


def _may_have_same_shape(actual: object, expected: object) -> bool:
    if not (isinstance(actual, TensorType) and isinstance(expected, TensorType) and actual.shape and expected.shape):
        return True  # a file need not declare a shape
    return len(actual.shape) == len(expected.shape) and all(
        None in sizes or sizes[0] == sizes[1] for sizes in zip(actual.shape, expected.shape)
    )


def _iter_weights(target_context: TargetContext, program: Program | None) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the parameters and buffers that `program` reads or, without a program, all parameters."""
    used_names = program and {value.name for op in program.ops for value in op.inputs if value}
    for prefix, layer in target_context.debug_target.layers.items():
        for name, tensor in (*layer.named_parameters(prefix), *(layer.named_buffers(prefix) if program else ())):
            array = target_context.framework.get_host_array(tensor)
            if array is not None and (used_names is None or name in used_names):
                yield name, array


def find_first_op_in_file(runs: TruncatedRuns, file: OnnxFile) -> FaultyOp | None:
    """Return the first top-level op of the model whose result differs from the value of the same name in `file`."""
    body = runs.program.body
    used_values = {*body.results, *(value for op in runs.program.ops for value in op.inputs)}
    overwritten_values = {
        value
        for op in runs.program.ops
        if op.kind.endswith("_") and op.kind != "pd_op.batch_norm_"  # it overwrites only its statistics
        for value in op.inputs
    }
    names = {
        index: name
        for index, name in file.find_value_names(runs.program).items()
        if body.ops[index.op_index].inputs
        and (value := body.ops[index.op_index].outputs[index.result_index]) in used_values
        and value not in overwritten_values
        and isinstance(value.type, TensorType)
    }
    if runs.comparison.failure or not names:
        return None
    options = replace(runs.runner.export_options, onnx_outputs=tuple(names.values()), returns_flat_outputs=True)
    exposed = runs.compare_program(runs.saved_program.truncate_ops(len(body.ops) - 1, list(names)), options)
    if exposed.failure or exposed.is_match:
        return None
    op_indices = {f"output[{position}]": index.op_index for position, index in enumerate(names)}
    return runs.build_faulty_op(body.ops, op_indices[exposed.mismatches[0].pair.name], exposed)


def explain_file_fault(
    runner: StageRunner, comparison: RunComparison, file: OnnxFile, program: Program | None, faulty_op: FaultyOp | None
) -> Finding:
    """Return the finding for `file`, whose fault no new conversion has. `program` is None if no export works."""
    span = _get_span(runner, faulty_op)
    premise = "A new conversion does not have this fault." if program else "The model cannot be exported again."
    if comparison.failure:
        message = f"onnxruntime cannot run the ONNX file. {premise}"
        return build_finding(comparison, span, Cause.ONNX, message, "Export and convert the model again.")
    constants, weights = file.read_constants(), dict(_iter_weights(runner.target_context, program))
    missing_names = [
        name
        for name, array in weights.items()
        if not any(item.size == array.size and compare_arrays(array, item).status != "differs" for item in constants)
    ]
    operand_names = [value.name for value in faulty_op.op.inputs if value] if faulty_op else missing_names
    location = f" The first op that differs is `{faulty_op.name}`." if faulty_op else ""
    if set(operand_names) & set(missing_names):
        names = format_list((f"`{name}`" for name in missing_names), _MAX_LISTED_NAMES)
        message = (
            f"The ONNX file holds other weights than the model. It lacks {len(missing_names)} of {len(weights)} "
            f"parameters and buffers: {names}.{location}"
        )
        fix = "Load the checkpoint before you export and convert the model. If the file is correct, load it here."
        return build_finding(comparison, span, Cause.WEIGHTS, message, fix)
    message = f"The ONNX file computes other values than the model. {premise}{location}"
    fix = "The file comes from other code or settings, or a tool has changed it. Export and convert the model again."
    return build_finding(comparison, span, Cause.PROGRAM_MISMATCH, message, fix)


def _get_span(runner: StageRunner, faulty_op: FaultyOp | None) -> Span:
    return (faulty_op and faulty_op.op.span) or runner.target_context.definition
