"""`mode="predictor"`: the saved files, run by `paddle.inference`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from ...diagnosis.stages.predictor import explain_predictor_fault
from ...engines.config_calls import apply_configuration
from ...engines.export_options import ExportOptions
from ...engines.run_kind import Execution, LoadContext, RunKind, load_exported_model
from ..comparisons import rerun_and_compare
from . import saved
from .deployment_stage import DeploymentStage, FaultDiagnosis, StageContext, StageFault
from .faulty_op import build_op_diagnosis


def _load_model(context: LoadContext) -> Callable[..., Any]:
    open_files = context.framework.open_predictor
    if configure := context.debug_target.configure_predictor:
        skipped_calls = context.job.export.skipped_config_calls
        open_files = partial(open_files, configure=partial(apply_configuration, configure, skipped_calls, context.emit))
    return load_exported_model(context, open_files=open_files)


def _locate_fault(context: StageContext, fault: StageFault) -> FaultDiagnosis:
    def is_fixed_by(options: ExportOptions) -> bool:
        return rerun_and_compare(context.scheduler, fault.comparison, STAGE.run_kind, options).is_match

    return build_op_diagnosis(
        context, fault, *explain_predictor_fault(context.scheduler, fault.comparison, is_fixed_by)
    )


STAGE = DeploymentStage(
    RunKind("predictor", Execution.EXPORTED, "in the predictor", _load_model, reuses_memory=True),
    title="the predictor",
    previous=saved.STAGE,
    locate_fault=_locate_fault,
    annotate=saved.annotate_export,
    requires_paddle=True,
    requires_worker=True,
    hides_state=True,
)
