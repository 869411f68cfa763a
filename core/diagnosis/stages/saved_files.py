"""Compares the files given as `exported` with a new export of the eager model."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...analysis.comparison import compare_arrays
from ...analysis.float64_reference import ProgramFeed
from ...base.causes import Cause
from ...base.text_format import format_list
from ...engines.export_options import ExportOptions
from ...engines.run_kind import SAVED
from ...importer import read_saved_model
from ...importer.legacy_programs import is_legacy_program
from ...importer.program_alignment import ProgramAlignment
from ...importer.saved import find_conflicting_files, has_combined_parameters, has_separate_parameters
from ...ir.graph import Program, Value
from ...ir.types import format_shape
from ...isolation.debug_target import Call
from ...report.model import Finding
from .runner import StageRunner

_MAX_LISTED_NAMES = 8


class SavedFiles:
    """The user's saved program and parameters, aligned with a new export."""

    def __init__(self, runner: StageRunner) -> None:
        """Export the model again with the pruning of the files, and store that pruning in `runner.export_options`."""
        self._runner, self._definition, options = runner, runner.target_context.definition, runner.export_options
        self._program_file = Path(options.files or "")
        self._program, self._parameters = read_saved_model(self._program_file)
        runner.report_progress("exporting the model again")
        feed, alignment = self._export_model(options)
        if alignment and len(self._program.ops) > len(alignment.exported_program.ops):
            unpruned_options = replace(options, skip_prune_program=True)
            unpruned_feed, unpruned_alignment = self._export_model(unpruned_options)
            if unpruned_alignment and not unpruned_alignment.first_mismatch:
                options, feed, alignment = unpruned_options, unpruned_feed, unpruned_alignment
        if alignment and (output_spec := _infer_output_spec(alignment)):
            options = replace(options, output_spec=output_spec)
            feed, alignment = self._export_model(options)
        if (alignment is None or alignment.first_mismatch) and not is_legacy_program(self._program_file):
            # `export_model` may have written the files.
            own_feed, own_alignment = self._export_model(replace(options, uses_own_converter=True))
            if own_alignment and not (alignment and own_alignment.first_mismatch):
                feed, alignment = own_feed, own_alignment
        self._new_export, self._alignment = feed, alignment
        counterparts = alignment.values if alignment else {}
        keys = ((value.name, counterparts[value].name) for value in self._program.parameters if value in counterparts)
        runner.export_options = replace(options, state_keys=tuple(keys))

    def _export_model(self, options: ExportOptions) -> tuple[ProgramFeed, ProgramAlignment] | tuple[None, None]:
        runner, options = self._runner, replace(options, files=None, input_names=None)
        future = runner.start_run([Call(0)], SAVED, export=options, records_programs=True, records_operands=True)
        run = runner.wait_for_static_run(future)
        if "operands" not in run.metadata or not run.programs:
            return None, None
        feed = runner.read_feed(run, run.programs)
        return feed, ProgramAlignment(feed.program, self._program)

    def generate_notes(self) -> Iterator[str]:
        """Yield each reason why `jit.load` would raise on the original files, and what was not checked."""
        path = self._program_file
        if has_separate_parameters(path) or has_combined_parameters(path):
            option = "separate_parameters" if has_separate_parameters(path) else "combine_params"
            yield (
                f"The files were saved with `{option}=True`, so a copy in the default layout was checked. "
                "`paddle.jit.load` supports only the default layout."
            )
        if is_legacy_program(path):
            yield (
                f"`{path.name}` is in Paddle 2's format, which Paddle 3's `jit.load` does not open. It was translated "
                "first; only the predictor runs the original."
            )
        elif path.suffix != ".json":
            yield f"`paddle.jit.load` finds `{path.name}` only if its suffix is `.json`, in lower case."
        if names := [f"`{conflict.name}`" for conflict in find_conflicting_files(path)]:
            yield (
                f"`paddle.jit.load` treats {format_list(names, _MAX_LISTED_NAMES)} beside `{path.name}` as part of the "
                "model, and raises. The model was checked in a directory of its own. Rename or move the other files "
                "before you load it."
            )
        if self._alignment is None:
            yield "The model could not be exported again, so its weights were not compared with those in the files."

    def copy_source_locations(self, program: Program) -> None:
        """Give the ops of `program`, another import of the files, the spans and layers of the new export."""
        for op, saved_op in zip(program.ops, self._program.ops):
            if exported_op := self._alignment and self._alignment.ops.get(saved_op):
                op.span, op.layer = exported_op.span, exported_op.layer

    def find_weight_mismatch(self, *, is_exact: bool) -> Finding | None:
        """Return a finding if saved parameters differ from the model's. With `is_exact`, rounding error counts too."""
        if not (self._alignment and self._new_export):
            return None
        model_arrays, ops = self._new_export.parameters, self._new_export.program.ops
        saved_arrays = {
            counterpart: self._parameters[value.name]
            for value in self._program.parameters
            if (counterpart := self._alignment.values.get(value))
            and counterpart.name in model_arrays
            and _is_weight(counterpart)
        }
        differences = {
            value: difference
            for value, array in saved_arrays.items()
            if (difference := _describe_difference(model_arrays[value.name], array, is_exact))
        }
        if self._alignment.first_mismatch:  # the alignment may be wrong, so accept the data of any parameter
            model_data = {array.tobytes() for array in model_arrays.values()}
            differences = {
                value: text for value, text in differences.items() if saved_arrays[value].tobytes() not in model_data
            }
        if not differences:
            return None
        first_uses = {value: index for index, op in reversed([*enumerate(ops)]) for value in op.inputs}
        values = sorted(differences, key=lambda value: (first_uses[value], value.name))
        names = format_list((f"`{value.name}`" for value in values), _MAX_LISTED_NAMES)
        quantity = "All" if len(values) == len(saved_arrays) else f"{len(values)} of"
        message = (
            f"The files hold other weights than the model. {quantity} {len(saved_arrays)} parameters and buffers "
            f"differ: {names}. The first, used here, {differences[values[0]]}."
        )
        fix = (
            "Load the checkpoint with `set_state_dict` before `paddle.jit.save`, check that it reports no missing "
            "keys, and export again. If the files are correct, load it into the eager model."
        )
        detail = "\n".join(f"{value.name} {differences[value]}" for value in values)
        span = ops[first_uses[values[0]]].span or self._definition
        return Finding(*span, Cause.WEIGHTS, message, fix, detail=detail)

    def find_program_mismatch(self, symptom: str = "") -> Finding | None:
        """Return a finding at the first op that differs from the new export. Its message ends with `symptom`."""
        if not (self._alignment and self._alignment.first_mismatch):
            return None
        if is_legacy_program(self._program_file):  # Paddle 2 emits other ops for the same code
            message = f"The files compute other values than the model.{symptom}"
            fix = "The files come from other code, settings or weights. Export the model again."
            return Finding(*self._definition, Cause.PROGRAM_MISMATCH, message, fix) if symptom else None
        op, description = self._alignment.first_mismatch
        layer = f", in `{op.layer}`" if op and op.layer else ""
        return Finding(
            *((op and op.span) or self._definition),
            Cause.PROGRAM_MISMATCH,
            "The files hold another program than the model exports. "
            f"The first difference is here{layer}: {description}.{symptom}",
            "The files come from other code, other settings, or a model in train mode. Call `eval()` and export again.",
        )


def _infer_output_spec(alignment: ProgramAlignment) -> tuple[int, ...]:
    """Return the indices of the saved outputs among the exported ones, if they are a proper subset."""
    indices = tuple(index for index in alignment.output_indices if index is not None)
    is_subset = len(indices) == len(alignment.output_indices) < len(alignment.exported_program.body.results)
    return indices if is_subset else ()


def _is_weight(value: Value) -> bool:
    return "dropout_state" not in value.name  # a recurrent layer's scratch memory


def _describe_difference(model_array: np.ndarray, saved_array: np.ndarray, is_exact: bool) -> str:
    """Return how a saved parameter differs from the model's, or an empty string."""
    if (model_array.dtype, model_array.shape) != (saved_array.dtype, saved_array.shape):
        model_type, saved_type = (f"{array.dtype}{format_shape(array.shape)}" for array in (model_array, saved_array))
        return f"is {model_type} in the model, but {saved_type} in the files"
    status = compare_arrays(model_array, saved_array).status
    if status == "same" or (status == "rounding" and not is_exact):
        return ""
    with np.errstate(all="ignore"):
        return f"differs by up to {np.abs(model_array.astype(complex) - saved_array.astype(complex)).max():.3g}"
