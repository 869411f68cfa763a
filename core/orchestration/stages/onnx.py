"""`mode="onnx"`: the saved files as paddle2onnx converts them, or the user's ONNX file, run by onnxruntime."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ...analysis.run_comparison import RunComparison
from ...base.errors import Dy2labError
from ...diagnosis.stages import onnx as diagnosis
from ...diagnosis.stages.op_bisection import find_first_faulty_op, prepare_truncated_runs
from ...engines.onnx.files import OnnxFile
from ...engines.onnx.requirements import import_package
from ...engines.onnx.runtime import open_onnx
from ...engines.run_kind import EAGER, SAVED, Execution, LoadContext, RunKind, load_exported_model
from ...recording.run import RunMetadata
from ..comparisons import rerun_and_compare
from . import saved
from .deployment_stage import Conclusion, DeploymentStage, FaultDiagnosis, StageContext, StageFault
from .faulty_op import build_op_diagnosis


def _load_model(context: LoadContext) -> Callable[..., Any]:
    try:
        import_package("onnxruntime")
        if not context.job.export.onnx_file:
            import_package("paddle2onnx")
    except Dy2labError as error:
        context.emit(RunMetadata(refusal=str(error)))  # the caller raises it; it is no failure of the model
        raise
    return load_exported_model(context, open_files=open_onnx)


def _replace_failing_export(context: StageContext, comparison: RunComparison) -> RunComparison:
    """Return a matching reference if `jit.save` fails, since the user's file then has another origin.

    It is the export of dy2lab's converter, which later runs use too, or else the eager run itself.
    """
    scheduler = context.scheduler
    if not (scheduler.export_options.onnx_file and rerun_and_compare(scheduler, comparison, SAVED).failure):
        return comparison
    options = replace(scheduler.export_options, uses_own_converter=True)
    if (own_export := rerun_and_compare(scheduler, comparison, SAVED, options)).is_match:
        scheduler.export_options = options
        return own_export
    return RunComparison(comparison.calls, comparison.eager, comparison.eager, None, comparison.store, EAGER)


def _locate_fault(context: StageContext, fault: StageFault) -> FaultDiagnosis:
    scheduler, comparison = context.scheduler, fault.comparison
    if path := scheduler.export_options.onnx_file:
        return _locate_fault_in_file(context, fault, OnnxFile(path))
    faulty_op = find_first_faulty_op(scheduler, comparison)
    finding = diagnosis.explain_conversion_fault(scheduler, comparison, faulty_op)
    return build_op_diagnosis(context, fault, finding, faulty_op)


def _locate_fault_in_file(context: StageContext, fault: StageFault, file: OnnxFile) -> FaultDiagnosis:
    """Compare the values of `file` op by op. If a new conversion differs no later, the fault is the converter's."""
    scheduler, comparison, file_op = context.scheduler, fault.comparison, None
    program = fault.reference.unprobed.programs[0] if fault.reference.run_kind.is_exported else None
    diagnosis.require_same_model(scheduler.target_context, file, program)
    if program:
        options = scheduler.export_options
        scheduler.export_options = replace(options, onnx_opset=diagnosis.select_opset(file, options.onnx_opset))
        with prepare_truncated_runs(scheduler, comparison) as runs:
            file_op = runs and diagnosis.find_first_op_in_file(runs, file)
            new_options = replace(scheduler.export_options, onnx_file=None)
            converted = rerun_and_compare(scheduler, comparison, STAGE.run_kind, new_options)
            has_same_symptom = not converted.is_match and bool(converted.failure) == bool(comparison.failure)
            converted_op = runs.bisect_program() if runs and has_same_symptom else None
        if converted_op and (file_op is None or converted_op.body_index <= file_op.body_index):
            finding = diagnosis.explain_conversion_fault(scheduler, comparison, converted_op)
            return build_op_diagnosis(context, fault, finding, converted_op)
    finding = diagnosis.explain_file_fault(scheduler, comparison, file, program, file_op)
    return build_op_diagnosis(context, fault, finding, file_op)


def _annotate_conversion(context: StageContext, comparison: RunComparison, conclusion: Conclusion) -> None:
    saved.annotate_export(context, comparison, conclusion)
    options = context.scheduler.export_options
    if not options.onnx_file:
        conclusion.notes.append(
            f"paddle2onnx ran with `--opset_version {options.onnx_opset} --optimize_tool None`. "
            'To check a file of your own, pass `exported="model.onnx"`.'
        )


STAGE = DeploymentStage(
    RunKind("onnx", Execution.EXPORTED, "in onnxruntime", _load_model),
    title="ONNX",
    previous=saved.STAGE,
    locate_fault=_locate_fault,
    annotate=_annotate_conversion,
    correct_options=_replace_failing_export,
    requires_paddle=True,
    requires_worker=True,
    hides_state=True,
)
