"""One converter's export of a model to temporary files, with its verification."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

from ..analysis.run_comparison import RunComparison
from ..base.causes import Cause
from ..diagnosis.stages.converter_faults import restate_faults
from ..diagnosis.stages.frozen_state import explain_frozen_state, find_recorded_state
from ..diagnosis.stages.train_mode import find_ambiguous_mode
from ..engines.export_options import ExportOptions
from ..engines.paddle_export import create_export_framework
from ..engines.run_kind import SAVED
from ..engines.target import TargetContext
from ..recording.store import DEFAULT_BUDGET_BYTES
from ..report.model import Finding
from .comparisons import run_all_comparisons
from .conclusion import build_conclusion, decide_verdict
from .export_scheduler import ExportScheduler
from .export_spec import require_positional_arguments
from .predictor_settings import verify_predictor
from .scheduler import RunOptions
from .stages import eager, saved
from .stages.deployment_stage import Conclusion, FaultDiagnosis, StageContext, StageFault
from .trials import has_python_state

# The options of `prepare_export` for an attempt.
EXPORT_OPTIONS = ExportOptions(skip_prune_program=True, keeps_signature=True)
# The predictor reuses memory, so the trials include repeats, which its verification takes over.
_RUN_KIND = replace(SAVED, reuses_memory=True)


def _locate_converter_fault(context: StageContext, fault: StageFault) -> FaultDiagnosis:
    diagnosis = eager.locate_faulty_statements(context, fault)
    faults = restate_faults(fault.comparison, diagnosis.faults)
    return replace(diagnosis, findings=[located.finding for located in faults], faults=faults)


# dy2lab's converter writes the files directly, so no stage lies between them and the eager model.
_STAGES = {
    "dy2lab": replace(saved.STAGE, previous=eager.STAGE, locate_fault=_locate_converter_fault, correct_options=None),
    "paddle": saved.STAGE,
}
CONVERTERS = _STAGES.keys()


class ExportAttempt:
    """Exports a target that `prepare_export` has completed. The caller finishes `scheduler.job_backend`."""

    def __init__(
        self,
        converter: str,
        target_context: TargetContext,
        options: ExportOptions,
        timeout: float | None,
        report_progress: Callable[[str], None],
        *,
        has_side_effects: bool,
    ) -> None:
        if converter == "dy2lab":
            target_context = replace(target_context, framework=create_export_framework())
            options = replace(options, uses_own_converter=True)
        else:
            require_positional_arguments(target_context.debug_target)
        run_options = RunOptions(_RUN_KIND, False, timeout, True, DEFAULT_BUDGET_BYTES, None, options, has_side_effects)
        self.converter, self.scheduler = converter, ExportScheduler(target_context, run_options, report_progress)

    @cached_property
    def comparison(self) -> RunComparison:
        """The comparison of the files, as `jit.load` runs them, with the eager model."""
        return run_all_comparisons(self.scheduler)

    @property
    def is_match(self) -> bool:
        """Whether the verdict is "match". Unlike `conclusion`, this does not diagnose a mismatch."""
        return self.comparison.is_match and self.conclusion.verdict == "match"

    @property
    def depends_on_converter(self) -> bool:
        """Whether another converter may export the model. None keeps Python state, or repairs the spec or the model."""
        target_context = self.scheduler.target_context
        conflicts = (item for call in self.comparison.calls for item in target_context.find_spec_conflicts(call))
        if not all(conflict.is_extra_input for conflict in conflicts):
            return False
        freezes_state = any(item.cause == Cause.FROZEN_VALUE for item in self.comparison.unprobed.diagnostics)
        return not (freezes_state or self.comparison.eager.failure)

    @property
    def frozen_state(self) -> list[Finding]:
        """The findings for the Python state that the files freeze, although `comparison` matches."""
        comparison, diagnostics = self.comparison, self.comparison.unprobed.diagnostics
        if self.converter == "paddle":
            diagnostics = find_recorded_state(comparison, has_python_state(comparison.eager))
        return explain_frozen_state(comparison, diagnostics, self.scheduler.target_context.definition)

    @cached_property
    def conclusion(self) -> Conclusion:
        """The verdict for the files under `jit.load` and in the predictor, with the diagnosis of any fault."""
        scheduler, comparison = self.scheduler, self.comparison
        conclusion = build_conclusion(scheduler, _STAGES[self.converter], comparison)
        if conclusion.verdict != "match":
            return conclusion
        conclusion.findings += self.frozen_state
        if decide_verdict(comparison, conclusion.findings) != "match":
            conclusion.summary += " But the files would freeze Python state."
        elif mode_finding := find_ambiguous_mode(scheduler, comparison):
            conclusion.findings.insert(0, mode_finding)
            conclusion.summary += " But the model is in train mode, and gives other results in that mode."
        conclusion.verdict = decide_verdict(comparison, conclusion.findings)
        if conclusion.verdict == "match":
            verify_predictor(scheduler, comparison, conclusion)
        return conclusion
