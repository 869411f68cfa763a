"""Finds the first deployment stage that differs from the eager model."""

from __future__ import annotations

from ..analysis.run_comparison import RunComparison
from ..engines.run_kind import EAGER
from .comparisons import rerun_and_compare
from .scheduler import RunScheduler
from .stages import eager
from .stages.deployment_stage import DeploymentStage, StageContext, StageFault


def find_first_faulty_stage(
    context: StageContext, stage: DeploymentStage, comparison: RunComparison, comparisons: dict[str, RunComparison]
) -> tuple[DeploymentStage, StageFault]:
    """Run the stages before `stage`, whose `comparison` has a mismatch or a failure, backward until one matches.

    The comparison of each is added to `comparisons`, by the name of its run kind.
    """
    scheduler, last_comparison = context.scheduler, comparison
    eager_reference = RunComparison(comparison.calls, comparison.eager, comparison.eager, None, comparison.store, EAGER)
    if comparison.eager.failure:
        stage = eager.STAGE
    while stage.previous and stage.previous is not eager.STAGE:
        scheduler.report_progress("finding the first stage that differs")
        corrected = stage.correct_options(context, comparison) if stage.correct_options else comparison
        if corrected.is_match:
            return stage, StageFault(comparison, corrected)
        previous = rerun_and_compare(scheduler, last_comparison, stage.previous.run_kind)
        comparisons[stage.previous.run_kind.name] = previous
        if previous.is_match:
            return stage, StageFault(corrected, previous)
        stage, comparison = stage.previous, previous
    return stage, StageFault(comparison, eager_reference)


def compare_hidden_state(
    scheduler: RunScheduler, stage: DeploymentStage, comparison: RunComparison
) -> tuple[DeploymentStage, RunComparison]:
    """Return `stage` and `comparison`, or those of an earlier stage if it has a state mismatch that `stage` hides."""
    observable_stage = stage
    while observable_stage.hides_state and observable_stage.previous:
        observable_stage = observable_stage.previous
    writes_state = any(value.is_changed for result in comparison.eager.results.values() for value in result.state)
    if observable_stage is not stage and comparison.is_match and writes_state:
        observed = rerun_and_compare(scheduler, comparison, observable_stage.run_kind)
        if any(output.is_state for output in observed.mismatches):
            return observable_stage, observed
    return stage, comparison
