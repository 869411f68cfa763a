"""`mode="export"`: the files that `jit.save` writes, run by `jit.load`."""

from __future__ import annotations

from dataclasses import replace

from ...analysis.run_comparison import RunComparison
from ...diagnosis.stages.export_faults import explain_export_fault
from ...diagnosis.stages.export_notes import generate_export_notes
from ...diagnosis.stages.input_names import explain_duplicate_input_name
from ...diagnosis.stages.symptom import describe_symptom
from ...diagnosis.stages.train_mode import explain_train_mode
from ...engines.run_kind import SAVED
from ..comparisons import rerun_and_compare
from . import converted
from .deployment_stage import Conclusion, DeploymentStage, FaultDiagnosis, StageContext, StageFault


def _retry_in_eval_mode(context: StageContext, comparison: RunComparison) -> RunComparison:
    """Export a model that is in train mode again, in eval mode. Later runs, such as a patch's, use eval mode too."""
    scheduler = context.scheduler
    if not scheduler.export_options.keeps_train_mode:
        return comparison
    scheduler.export_options = replace(scheduler.export_options, keeps_train_mode=False)
    return rerun_and_compare(scheduler, comparison, SAVED)


def _locate_fault(context: StageContext, fault: StageFault) -> FaultDiagnosis:
    scheduler, files = context
    if fault.reference.run_kind.is_exported:  # the export in eval mode matches
        return FaultDiagnosis([explain_train_mode(scheduler, fault.comparison, fault.reference)])
    if finding := explain_duplicate_input_name(scheduler, fault.comparison):
        return FaultDiagnosis([finding])
    program_mismatch = files and files.find_program_mismatch(describe_symptom(fault.comparison))
    return FaultDiagnosis([program_mismatch or explain_export_fault(scheduler, fault.comparison, fault.reference)])


def annotate_export(context: StageContext, comparison: RunComparison, conclusion: Conclusion) -> None:
    """Add the notes that apply to every stage that runs saved files."""
    conclusion.notes += generate_export_notes(context.scheduler, comparison, context.saved_files)


STAGE = DeploymentStage(
    SAVED,
    title="export",
    previous=converted.STAGE,
    locate_fault=_locate_fault,
    annotate=annotate_export,
    correct_options=_retry_in_eval_mode,
)
