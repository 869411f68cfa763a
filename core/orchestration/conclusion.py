"""The last stage decides the verdict, and the first stage that differs has the fault."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..analysis.run_comparison import RunComparison
from ..diagnosis.stages.saved_files import SavedFiles
from ..diagnosis.untraced_statement import UNTRACED_SUMMARY, find_untraced_fault
from ..engines.run_kind import EAGER, FULL_GRAPH, SAVED
from ..report.model import Finding, StageResult, Step, Verdict
from .comparisons import run_all_comparisons
from .experiments import Experiments
from .fault_search import search_faults
from .faulty_stage import compare_hidden_state, find_first_faulty_stage
from .reference import find_reference_fault, list_eager_calls
from .scheduler import RunScheduler
from .stages import eager
from .stages.deployment_stage import Conclusion, DeploymentStage, FaultDiagnosis, StageContext
from .summary import build_summary

_STAGE_NAMES = {FULL_GRAPH.name: "converted", SAVED.name: "saved"}  # any other stage has the name of its mode


def decide_verdict(comparison: RunComparison, findings: Sequence[Finding]) -> Verdict:
    """Return the verdict for the `comparison` of the last stage. A fault in `findings` rules out "match"."""
    if comparison.failure:
        return "failed"
    if comparison.mismatches or any(finding.fault for finding in findings):
        return "diverged"
    if comparison.run_kind.is_sot and not comparison.unprobed.programs:
        return "not-compared"  # SOT ran everything eagerly
    return "match"


def build_conclusion(
    scheduler: RunScheduler, last_stage: DeploymentStage, comparison: RunComparison | None = None
) -> Conclusion:
    """Compare `last_stage` with the eager model, unless its `comparison` is given, and diagnose any fault."""
    files = SavedFiles(scheduler) if scheduler.export_options.files else None
    context = StageContext(scheduler, files)
    last_comparison = comparison or run_all_comparisons(scheduler)
    stage, comparison = compare_hidden_state(scheduler, last_stage, last_comparison)
    stage_comparisons = {last_stage.run_kind.name: last_comparison}
    reference, reference_fault = scheduler.options.reference, None
    if reference and not comparison.eager.failure:  # before the diagnosis, which an error here would waste
        reference_fault = find_reference_fault(scheduler, reference, comparison.trial_calls)
    if files and comparison.unprobed.programs:
        files.copy_source_locations(comparison.unprobed.programs[0])
    summary = build_summary(scheduler, comparison)
    if file_fault := _find_fault_in_files(context, comparison):
        findings, sentence = file_fault
        diagnosis = FaultDiagnosis(findings, steps=Experiments(scheduler, comparison).step_list.steps)
        summary += f" {sentence}"
    elif comparison.is_match:
        diagnosis = FaultDiagnosis([])
    else:
        faulty_stage, fault = find_first_faulty_stage(context, stage, comparison, stage_comparisons)
        diagnosis = faulty_stage.locate_fault(context, fault)
        if faulty_stage is not eager.STAGE:
            diagnosis = search_faults(scheduler, last_stage, faulty_stage, fault.comparison, diagnosis)
        if faulty_stage is not eager.STAGE and last_stage.previous is not eager.STAGE:
            summary += f" The first stage that differs is {faulty_stage.title}."
        if (fault_count := sum(finding.fault for finding in diagnosis.findings)) > 1:
            summary += f" {fault_count} faults were found."

    findings, steps = diagnosis.findings, diagnosis.steps
    if steps is None:
        steps = Experiments(scheduler, comparison).step_list.steps
        findings = [replace(finding, step=_find_output_mismatch(steps)) for finding in findings]
    verdict = decide_verdict(comparison, findings)
    verdicts: dict[str, Verdict] = {name: decide_verdict(each, ()) for name, each in stage_comparisons.items()}
    conclusion = Conclusion(verdict, summary, findings, diagnosis.notes, steps, diagnosis.comparison or comparison)
    conclusion.stages = _list_stage_results(last_stage, comparison, {**verdicts, stage.run_kind.name: verdict})
    conclusion.eager_calls = list_eager_calls(scheduler)
    if last_stage.annotate and not comparison.eager.failure:
        last_stage.annotate(context, comparison, conclusion)
    if reference_fault:
        _add_reference_fault(conclusion, comparison, reference_fault, scheduler.target_context.name)
    elif reference and not comparison.eager.failure:
        conclusion.summary += " Its eager results are those of the reference."
    return conclusion


def _add_reference_fault(conclusion: Conclusion, comparison: RunComparison, fault: Finding, name: str) -> None:
    """Put `fault` first: the eager stage already differs, and no patch of a later fault can give "match"."""
    patched = (replace(finding, has_partial_patch=bool(finding.patch)) for finding in conclusion.findings)
    conclusion.findings = [fault, *patched]
    conclusion.verdict = decide_verdict(comparison, conclusion.findings)
    conclusion.summary = f"`{name}` gives other eager results than the reference. Apart from that: {conclusion.summary}"
    conclusion.stages = (StageResult(EAGER.name, "diverged"), *conclusion.stages[1:])


def _list_stage_results(
    last_stage: DeploymentStage, comparison: RunComparison, verdicts: dict[str, Verdict]
) -> tuple[StageResult, ...]:
    """Return the stages up to `last_stage` in order. `verdicts` has those that ran, by the name of the run kind."""
    verdicts = {EAGER.name: "failed"} if comparison.eager.failure else {**verdicts, EAGER.name: "match"}
    results, stage = [], last_stage
    while stage:
        name = stage.run_kind.name
        results.append(StageResult(_STAGE_NAMES.get(name, name), verdicts.get(name)))
        stage = stage.previous
    return tuple(reversed(results))


def _find_fault_in_files(context: StageContext, comparison: RunComparison) -> tuple[list[Finding], str] | None:
    """Return the faults that the saved files have even if the results match, and a sentence for the summary."""
    scheduler, files = context
    program_mismatch = files and files.find_program_mismatch()
    if files and (weight_mismatch := files.find_weight_mismatch(is_exact=bool(comparison.mismatches))):
        sentence = f"{'But the' if comparison.is_match else 'The'} files hold other weights than the model."
        return [weight_mismatch, *filter(None, [program_mismatch])], sentence
    if comparison.run_kind.is_exported and not program_mismatch:
        untraced_fault = find_untraced_fault(comparison, scheduler.target_context.definition, scheduler.sources)
        return untraced_fault and ([untraced_fault], UNTRACED_SUMMARY)
    return None


def _find_output_mismatch(steps: list[Step]) -> int | None:
    """Return the index of the first step that is an output with a mismatch."""
    return next((step.index for step in steps if step.status == "differs" and step.name.startswith("output")), None)
