"""Finds every fault of a model: it patches each, or else substitutes eager values for it, and runs the model again."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import count

from ..analysis.fault_localization import find_root_causes
from ..analysis.run_comparison import RunComparison
from ..base.causes import Cause
from ..base.errors import Dy2labError
from ..base.span import Span
from ..diagnosis.located_fault import LocatedFault
from ..diagnosis.patches.proposals import propose_hypotheses
from ..diagnosis.patches.selection import PatchCandidate, generate_candidates
from ..diagnosis.patches.substitution import generate_substitutions
from ..report.model import Finding
from .comparisons import find_fault, run_and_compare
from .faulty_stage import compare_hidden_state, find_first_faulty_stage
from .model_version import EditedSources, ModelVersion
from .scheduler import DeadlineExpiredError, RunScheduler
from .search_rounds import (
    SearchResult,
    SearchRound,
    are_faults_unrelated,
    attach_patches,
    find_consequences,
    get_fault_spans,
    prepend_round,
)
from .stages import converted
from .stages.deployment_stage import DeploymentStage, FaultDiagnosis, StageContext
from .trials import run_trials


def search_faults(
    scheduler: RunScheduler,
    last_stage: DeploymentStage,
    faulty_stage: DeploymentStage,
    comparison: RunComparison,
    diagnosis: FaultDiagnosis,
) -> FaultDiagnosis:
    """Return `diagnosis`, that of `comparison` at `faulty_stage`, with verified patches and the later faults."""
    search = _FaultSearch(scheduler, last_stage)
    version = ModelVersion(scheduler.sources)
    first_round = SearchRound(version, search.create_scheduler(version), comparison, faulty_stage)
    first_round.faults = search.list_faults(first_round, diagnosis)
    result = search.search_from(first_round)
    notes = list(diagnosis.notes)
    if search.has_expired:
        notes.append(
            f"The search for patches and further faults ended at its `search_timeout` of "
            f"{scheduler.options.search_timeout:g} s, so the model may have more. The verdict does not depend on it."
        )
    elif result.last_checked_span:
        notes.append(
            f"The search for further faults ended at {scheduler.sources.format_location(result.last_checked_span)}, "
            "since eager values cannot replace that code. Check the model again once it is fixed."
        )
    return replace(diagnosis, findings=attach_patches(result, first_round), notes=notes)


class _FaultSearch:
    def __init__(self, scheduler: RunScheduler, last_stage: DeploymentStage) -> None:
        self._scheduler, self._last_stage = scheduler, last_stage
        self._deadline = time.monotonic() + scheduler.options.search_timeout
        self._reported_spans: set[Span] = set()
        self._substitution_numbers = count()
        self.has_expired = False

    def create_scheduler(self, version: ModelVersion) -> RunScheduler:
        """Return a scheduler that runs `version` until the deadline."""
        definition = self._scheduler.target_context.definition
        functions = version.sources[definition.file].functions if definition.file in version.texts else ()
        spans = (Span(definition.file, line) for line in functions)
        unchanged_spans = (span for span in spans if not version.sources.is_changed(span))
        definition = next(
            (span for span in unchanged_spans if version.sources.get_base_span(span) == definition), definition
        )
        return self._scheduler.create_edited_scheduler(
            version.build_edits(), version.sources, definition, self._deadline
        )

    def list_faults(self, current: SearchRound, diagnosis: FaultDiagnosis) -> list[LocatedFault]:
        """Return the faults of `diagnosis`, each with the proposed rewrites before the repairs of its rules."""
        is_exported, faults = self._last_stage.run_kind.is_exported, []
        for fault in diagnosis.faults or map(LocatedFault, diagnosis.findings):
            proposed = propose_hypotheses(fault, current.comparison, current.version.sources, is_exported=is_exported)
            faults.append(fault._replace(hypotheses=[*proposed, *fault.hypotheses]))
        return faults

    def search_from(self, current: SearchRound, hidden_spans: Sequence[Span] = ()) -> SearchResult:
        """Return the faults of `current` and the later ones. `hidden_spans` are not reported as they arrive."""
        for span, fault in zip(current.user_spans, current.faults):
            if span not in hidden_spans:
                self._report_fault(span, fault.finding)
        if not current.faults:
            return SearchResult(current.version)
        partial_result = partial_round = None
        for candidate in generate_candidates(current.faults):
            patched = self._try_candidate(current, candidate, allows_faults=partial_result is None)
            if patched is None:
                continue
            consequences = find_consequences(current, patched)
            result = prepend_round(current, candidate, self.search_from(patched, consequences))
            if not result.unpatched_spans:
                result.findings = {span: each for span, each in result.findings.items() if span not in consequences}
                return result
            if not consequences and are_faults_unrelated(current, patched):
                return result
            partial_result, partial_round = result, patched
        substituted = self._substitute_faults(current)
        # A patch may have caused the faults that follow it, unless they also follow the eager values.
        if partial_result and partial_round and substituted:
            if set(partial_round.user_spans) <= {*current.user_spans, *substituted.user_spans}:
                return partial_result
        result = self.search_from(substituted) if substituted else SearchResult(current.version)
        if substituted is None and current.comparison.failure and self._is_substitutable(current):
            result.last_checked_span = current.user_spans[0]
        result.unpatched_spans |= set(current.user_spans)
        if current.comparison.run_kind.is_exported:
            result.later_stage_spans |= set(current.user_spans)
        return prepend_round(current, PatchCandidate((), {}), result)

    def _report_fault(self, span: Span, finding: Finding) -> None:
        report_finding, sources = self._scheduler.options.report_finding, self._scheduler.sources
        if report_finding and span not in self._reported_spans:
            self._reported_spans.add(span)
            report_finding(f"{sources.format_location(span)}: {finding.cause}")

    @contextmanager
    def _guard_runs(self) -> Iterator[None]:
        """Abandon the block at the deadline, or if an edited model cannot be run. The verdict is already known."""
        try:
            yield
        except (DeadlineExpiredError, Dy2labError) as error:
            self.has_expired |= isinstance(error, DeadlineExpiredError)
            self._scheduler.job_backend.cancel()

    def _try_candidate(
        self, current: SearchRound, candidate: PatchCandidate, *, allows_faults: bool, is_guarded: bool = False
    ) -> SearchRound | None:
        """Return the round of the patched model, if the patch removes its faults and preserves the eager model."""
        if self.has_expired or not (version := current.version.add_repairs(candidate.repairs)):
            return None
        with self._guard_runs():
            scheduler = self.create_scheduler(version)
            scheduler.report_progress("trying a patch")
            if not current.verifier.keeps_results(scheduler, candidate.repairs):
                return None
            stage, comparison = self._compare_patched_model(current, version, scheduler, candidate)
            if not (comparison.is_match or (allows_faults and not any(each.must_match for each in candidate.repairs))):
                return None
            patched = SearchRound(version, scheduler, comparison)
            if not self._locate_later_faults(
                current, patched, stage, [current.faults[index] for index in candidate.findings]
            ):
                return None
            result = current.verifier.compare_eager_models(candidate.repairs)
            if result == "accepted":
                return patched
            guarded = candidate.add_guards(current.version.sources)
            if result == "needs-guard" and not is_guarded and guarded.repairs != candidate.repairs:
                return self._try_candidate(current, guarded, allows_faults=allows_faults, is_guarded=True)
        return None

    def _compare_patched_model(
        self, current: SearchRound, version: ModelVersion, scheduler: RunScheduler, candidate: PatchCandidate
    ) -> tuple[DeploymentStage, RunComparison]:
        """Compare as a new `debug` call would, and also in the calls that showed the fault."""
        calls = current.comparison.calls
        if version.has_substitutions:  # their values fit only these calls
            stage = self._get_substitution_stage()
            return stage, run_and_compare(scheduler, calls, stage.run_kind)
        comparison = find_fault(scheduler, converts_target=current.comparison.converts_target)
        if comparison.is_match and not set(calls) <= {*comparison.calls, *comparison.trial_calls}:
            comparison = run_and_compare(scheduler, calls, comparison.run_kind)
        # A write to a new buffer may fail only intermittently.
        if comparison.is_match and any(repair.attributes for repair in candidate.repairs):
            comparison = run_trials(scheduler, comparison, repeat=True).mismatch or comparison
        return compare_hidden_state(scheduler, self._last_stage, comparison)

    def _get_substitution_stage(self) -> DeploymentStage:
        """Return the stage to check after a substitution. That can leave an input unused, which an export rejects."""
        return converted.STAGE if self._last_stage.run_kind.is_exported else self._last_stage

    def _locate_later_faults(
        self, current: SearchRound, edited: SearchRound, stage: DeploymentStage, removed_faults: Sequence[LocatedFault]
    ) -> bool:
        """Set the faults of `edited`. Return False if one is among `removed_faults`, or on an edited line."""
        if edited.comparison.is_match:
            return True
        failure = edited.comparison.failure
        if edited.comparison.eager.failure or (failure and failure.kind == "hang"):  # its timeout was short
            return False
        sources = EditedSources(current.version.sources, edited.version.texts)
        removed_spans = {span for fault in removed_faults for span in get_fault_spans(fault)}

        def is_elsewhere(span: Span) -> bool:
            return not sources.is_changed(span) and sources.get_base_span(span) not in removed_spans

        # This test needs no run, unlike the rules.
        roots = find_root_causes(edited.comparison) if edited.comparison.probed else ()
        if not all(is_elsewhere(root.node.statement.span) for root in roots if root.node.event.role != "enter"):
            return False
        context = StageContext(edited.scheduler, None)
        edited.stage, fault = find_first_faulty_stage(context, stage, edited.comparison, {})
        edited.comparison = fault.comparison
        edited.faults = self.list_faults(edited, edited.stage.locate_fault(context, fault))
        spans = [span for each in edited.faults for span in get_fault_spans(each)]
        is_located = edited.stage is not current.stage or not any(
            span.line in sources[span.file].functions for span in spans
        )
        return bool(spans) and is_located and all(map(is_elsewhere, spans))

    def _is_substitutable(self, current: SearchRound) -> bool:
        """Return whether the faults of `current` are in statements of the forward pass, and so may hide others."""
        comparison, failure = current.comparison, current.comparison.failure
        if (
            current.stage is not self._get_substitution_stage()
            or current.faults[0].finding.cause == Cause.SPEC_MISMATCH
        ):
            return False
        return failure.phase != "backward" if failure else any(each.is_returned for each in comparison.mismatches)

    def _substitute_faults(self, current: SearchRound) -> SearchRound | None:
        """Return the round in which eager values replace the faulty statements, or None if there is none."""
        comparison, stage = current.comparison, self._get_substitution_stage()
        if not self._is_substitutable(current):
            return None
        options = []
        for fault in current.faults:
            prefix = f"_dy2lab_value_{next(self._substitution_numbers)}_"
            options.append(
                list(generate_substitutions(get_fault_spans(fault)[0], comparison, current.version.sources, prefix))
            )
        replaced_faults = [fault for fault, substitutions in zip(current.faults, options) if substitutions]
        for attempt in range(max(map(len, options))):
            substitutions = [each[min(attempt, len(each) - 1)] for each in options if each]
            if self.has_expired or not (version := current.version.add_substitutions(substitutions)):
                return None
            calls, faulty_call = comparison.calls, comparison.first_faulty_call
            if not all(substitution.fits_all_calls for substitution in substitutions):
                calls, faulty_call = (calls[faulty_call],), 0
            if (repeat := calls[-1]._replace(is_generated=True)) not in calls[1:]:
                calls += (repeat,)  # Python state that conversion froze shows only on a second call
            with self._guard_runs():
                scheduler = self.create_scheduler(version)
                scheduler.report_progress("looking for the next fault")
                if not current.verifier.keeps_outputs(scheduler, calls, faulty_call):
                    continue
                substituted = SearchRound(version, scheduler, run_and_compare(scheduler, calls, stage.run_kind))
                if self._locate_later_faults(current, substituted, stage, replaced_faults):
                    pairs = zip(substituted.faults, substituted.user_spans)
                    return replace(
                        substituted, faults=[fault for fault, span in pairs if span not in current.user_spans]
                    )
        return None
