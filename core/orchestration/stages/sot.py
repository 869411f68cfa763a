"""`mode="sot"`: Paddle's default conversion, which compiles sub-graphs and runs the rest eagerly."""

from __future__ import annotations

from dataclasses import replace

from ...analysis.run_comparison import RunComparison
from ...base.causes import Cause
from ...base.span import Span
from ...diagnosis.advisories import find_advisories
from ...diagnosis.stages.sot import build_fault_signature, explain_sot_fault
from ...diagnosis.stages.sot_advisories import find_sot_advisories
from ...engines.run_kind import FULL_GRAPH, Execution, RunKind, load_converted_model
from ..comparisons import run_and_compare
from ..experiments import Experiments
from . import eager
from .deployment_stage import Conclusion, DeploymentStage, FaultDiagnosis, StageContext, StageFault


def _locate_fault(context: StageContext, fault: StageFault) -> FaultDiagnosis:
    """Sub-graphs have no probes, so use the diagnosis of a full-graph conversion if that has the identical fault."""
    scheduler, comparison = context.scheduler, fault.comparison
    if comparison.fresh_programs:  # the user's cached sub-graphs are out of date
        return eager.locate_faulty_statements(context, fault)
    if signature := build_fault_signature(comparison):
        full_graph = run_and_compare(scheduler, comparison.calls, FULL_GRAPH)
        if build_fault_signature(full_graph) == signature:
            diagnosis = eager.locate_faulty_statements(context, fault._replace(comparison=full_graph))
            note = "`full_graph=True` has the same fault, so the steps shown are from that conversion."
            return replace(diagnosis, notes=[note], comparison=None)
    steps = Experiments(scheduler, comparison).step_list.steps
    return FaultDiagnosis([explain_sot_fault(comparison, steps, scheduler.target_context.definition)], steps=steps)


def _annotate_subgraphs(context: StageContext, comparison: RunComparison, conclusion: Conclusion) -> None:
    target_context, sources = context.scheduler.target_context, context.scheduler.sources
    if comparison.is_match:
        conclusion.findings += find_advisories(comparison, target_context.definition)
    conclusion.findings += find_sot_advisories(comparison, target_context.definition, sources)
    if conclusion.verdict == "not-compared":
        reason = "It found no op to compile."
        if fallback := next((finding for finding in conclusion.findings if finding.cause == Cause.FALLBACK), None):
            reason = f"At {sources.format_location(Span(fallback.file, fallback.line))}: {fallback.message}"
        conclusion.summary = f"SOT ran all of `{target_context.name}` eagerly, so nothing was compared. {reason}"
    elif conclusion.verdict == "match":
        count = len(comparison.unprobed.programs)
        conclusion.summary += f" {count} {'sub-graph' if count == 1 else 'sub-graphs'} ran statically."
    if "called_from_function" in comparison.unprobed.metadata:
        conclusion.notes.append(
            "`to_static` on one of Paddle's own layers runs it eagerly under SOT. It was called from a function here, "
            "as it would be inside a model."
        )
    if target_context.has_spec:
        conclusion.notes.append("SOT ignores `input_spec`. It was used only to choose other sizes to try.")


STAGE = DeploymentStage(
    RunKind("sot", Execution.SOT, "under SOT", load_converted_model),
    title="SOT",
    previous=eager.STAGE,
    locate_fault=_locate_fault,
    annotate=_annotate_subgraphs,
    requires_paddle=True,
)
