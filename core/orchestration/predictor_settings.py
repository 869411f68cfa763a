"""Finds the settings with which the predictor gives the eager results for the files of an export."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..analysis.run_comparison import RunComparison
from ..base.causes import Cause
from ..diagnosis.stages.symptom import build_finding
from ..engines.export_options import ExportOptions
from ..isolation.debug_target import Call
from ..recording.run import Run
from ..report.model import Finding, StageResult
from .comparisons import run_and_compare
from .conclusion import decide_verdict
from .export_scheduler import ExportScheduler
from .scheduler import RunScheduler
from .stages.deployment_stage import Conclusion, StageContext, StageFault
from .stages.predictor import STAGE

# Tried before a search of all passes. Constant folding treats a tensor that the program writes as a constant.
_DELETED_PASSES = ((), ("constant_folding_pass",))


def verify_predictor(scheduler: ExportScheduler, loaded: RunComparison, conclusion: Conclusion) -> None:
    """Run the calls and the trials of the matching comparison `loaded` in the predictor, and update `conclusion`."""
    scheduler.report_progress("running the predictor")
    calls = (*loaded.calls, *loaded.trial_calls)
    eager = scheduler.get_eager_run(calls)
    if eager.failure:  # the earlier calls have left state that a trial does not fit
        calls, eager = calls[: eager.failure.call], replace(eager, failure=None)
    comparisons: dict[ExportOptions, RunComparison] = {}
    for deleted_passes in _DELETED_PASSES:
        options = replace(scheduler.export_options, deleted_passes=deleted_passes)
        comparisons |= _compare_settings(scheduler, calls, eager, [options, replace(options, uses_onednn=False)])
        if any(comparison.is_match for comparison in comparisons.values()):
            break
    if all(comparison.is_match for comparison in comparisons.values()):
        conclusion.summary += " The predictor agrees with and without oneDNN."
    else:
        finding = _describe_settings(scheduler, comparisons) or _search_passes(scheduler, loaded, comparisons)
        conclusion.findings.append(finding)
        if finding.fault:
            conclusion.verdict = decide_verdict(next(iter(comparisons.values())), conclusion.findings)
            conclusion.summary += " But the predictor does not agree, with any settings that were tried."
        else:
            conclusion.summary += " The predictor agrees only with some settings."
    conclusion.stages += (StageResult(STAGE.run_kind.name, conclusion.verdict),)


def _compare_settings(
    scheduler: RunScheduler, calls: tuple[Call, ...], eager: Run, settings: Sequence[ExportOptions]
) -> dict[ExportOptions, RunComparison]:
    futures = {options: scheduler.start_run(calls, STAGE.run_kind, export=options) for options in settings}
    runs = {options: scheduler.wait_for_static_run(future) for options, future in futures.items()}
    return {
        options: _exclude_rounding(
            scheduler, RunComparison(calls, eager, run, None, scheduler.store, STAGE.run_kind), options
        )
        for options, run in runs.items()
    }


def _exclude_rounding(scheduler: RunScheduler, comparison: RunComparison, options: ExportOptions) -> RunComparison:
    """Return `comparison`, or a matching one if the float64 reference shows that its mismatches are rounding error."""
    if comparison.failure or comparison.is_match:
        return comparison
    calls = dict.fromkeys(comparison.calls[output.call] for output in comparison.mismatches)
    default_options, scheduler.export_options = scheduler.export_options, options
    probed = run_and_compare(scheduler, list(calls), STAGE.run_kind)
    scheduler.export_options = default_options
    return probed if probed.is_match and probed.has_rounding_overrides else comparison


def _describe_settings(scheduler: RunScheduler, comparisons: dict[ExportOptions, RunComparison]) -> Finding | None:
    """Return a finding with the code of the first settings that match, or None if none do."""
    options = next((options for options, comparison in comparisons.items() if comparison.is_match), None)
    if options is None:
        return None
    faulty_options, comparison = next(item for item in comparisons.items() if not item[1].is_match)
    statements = [f'config.delete_pass("{name}")' for name in options.deleted_passes]
    statements += [] if options.uses_onednn else ["config.disable_onednn()"]
    code = "; ".join(statements or ["config.enable_onednn()"])
    message = (
        f"The predictor gives the eager results with `{code}`. It {'fails' if comparison.failure else 'differs'} "
        f"{'with its default settings' if faulty_options.uses_onednn else 'without oneDNN'}."
    )
    cause = Cause.PREDICTOR_PASS if options.deleted_passes else Cause.PREDICTOR
    finding = build_finding(comparison, scheduler.target_context.definition, cause, message, f"Add `{code}`.")
    return replace(finding, fault=False, evidence="experiment")


def _search_passes(
    scheduler: RunScheduler, loaded: RunComparison, comparisons: dict[ExportOptions, RunComparison]
) -> Finding:
    """Diagnose the predictor without oneDNN. The finding is no fault if it names passes whose deletion helps."""
    default_options = scheduler.export_options
    scheduler.export_options = replace(default_options, uses_onednn=False)
    fault = StageFault(comparisons[scheduler.export_options], loaded)
    finding = STAGE.locate_fault(StageContext(scheduler, None), fault).findings[0]
    scheduler.export_options = default_options
    if finding.cause != Cause.PREDICTOR_PASS:
        return finding
    return replace(finding, fix=f"Add `config.disable_onednn()`. {finding.fix}", fault=False)
