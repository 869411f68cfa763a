"""The rounds of the fault search, how their faults relate, and the findings that they add up to."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from ..analysis.run_comparison import RunComparison
from ..base.span import Span
from ..diagnosis.located_fault import LocatedFault
from ..diagnosis.patches.selection import PatchCandidate
from ..report.model import Finding
from ..source.unified_diff import create_diff
from .model_version import EditedSources, ModelVersion
from .patch_verification import PatchVerifier
from .scheduler import RunScheduler
from .stages.deployment_stage import DeploymentStage

_LATER_FAULT_TEXT = " This fault shows once the earlier ones are removed."
_PATCHED_CODE_TEXT = " The patch changes this function, so it may have caused the fault."


@dataclass(eq=False)
class SearchRound:
    """One version of the model, with the faults that it has."""

    version: ModelVersion
    scheduler: RunScheduler  # runs `version`
    comparison: RunComparison
    stage: DeploymentStage | None = None  # the first that differs
    faults: Sequence[LocatedFault] = ()

    @cached_property
    def user_spans(self) -> list[Span]:
        """The location of each fault in the user's source, which identifies the fault in every round."""
        return [self.version.sources.get_base_span(get_fault_spans(fault)[0]) for fault in self.faults]

    @cached_property
    def verifier(self) -> PatchVerifier:
        """The verifier of the repairs of `faults`."""
        return PatchVerifier(self.scheduler, self.comparison, self.version)


@dataclass
class SearchResult:
    """The faults of one round and of those after it."""

    version: ModelVersion  # the last
    findings: dict[Span, Finding] = field(default_factory=dict)  # by `user_spans`, in the order in which they showed
    unpatched_spans: set[Span] = field(default_factory=set)
    later_stage_spans: set[Span] = field(default_factory=set)  # unpatched, in a stage that only patched code reached
    last_checked_span: Span | None = None  # if the code after a failure could not be checked


def get_fault_spans(fault: LocatedFault) -> list[Span]:
    """Return the line of the finding, and that of the root cause."""
    return [Span(fault.finding.file, fault.finding.line), *([fault.node.statement.span] if fault.node else ())]


def prepend_round(current: SearchRound, candidate: PatchCandidate, result: SearchResult) -> SearchResult:
    """Return `result` with the findings of `current` first, as `candidate` has established them."""
    findings = {}
    for index, (span, fault) in enumerate(zip(current.user_spans, current.faults)):
        finding = _relocate_finding(candidate.findings.get(index, fault.finding), current.version)
        if index not in candidate.findings and span in result.findings and span not in result.unpatched_spans:
            later = result.findings[span]  # its repair passed in a later round
            finding = replace(later, chain=finding.chain, step=finding.step, detail=finding.detail)
        findings[span] = finding
    return replace(
        result, findings=findings | {span: each for span, each in result.findings.items() if span not in findings}
    )


def _relocate_finding(finding: Finding, version: ModelVersion) -> Finding:
    """Return `finding` with the user's line numbers. The report has no steps and no traceback of an edited model."""
    if not version.texts:
        return finding
    get_span = version.sources.get_base_span
    chain = tuple(replace(link, line=get_span(Span(link.file, link.line)).line, step=None) for link in finding.chain)
    return replace(finding, line=get_span(Span(finding.file, finding.line)).line, chain=chain, step=None, detail="")


def find_consequences(current: SearchRound, patched: SearchRound) -> list[Span]:
    """Return the new faults of `patched` that read another type than before the patch. They continue the same fault."""
    sources = EditedSources(current.version.sources, patched.version.texts)
    consequences = []
    for user_span, fault in zip(patched.user_spans, patched.faults):
        if user_span not in current.user_spans and fault.node and fault.node.eager:
            span = sources.get_base_span(fault.node.statement.span)
            events = (event for event in current.comparison.eager.events if event.statement.span == span)
            old_types = {(read.name, read.value_info.type) for event in events for read in event.reads}
            if old_types and any((read.name, read.value_info.type) not in old_types for read in fault.node.eager.reads):
                consequences.append(user_span)
    return consequences


def are_faults_unrelated(current: SearchRound, patched: SearchRound) -> bool:
    """Return whether each fault of `patched` was known before the patch, or is in a later stage or another function."""

    def get_function(span: Span) -> Span | None:
        statement = current.version.user_sources[span.file].statements_by_line.get(span.line)
        return statement and statement.function and statement.function.span

    functions = set(map(get_function, current.user_spans))
    new_spans = set(patched.user_spans) - set(current.user_spans)
    is_later_stage = patched.stage is not current.stage and patched.comparison.run_kind.is_exported
    return is_later_stage or functions.isdisjoint(map(get_function, new_spans))


def attach_patches(result: SearchResult, first_round: SearchRound) -> list[Finding]:
    """Return the findings in order. Those of one file share one diff, so that all patches apply together."""
    version, findings = result.version, []
    diffs = {
        file: create_diff(file, version.user_sources[file].text, text) for file, text in version.patched_texts.items()
    }
    has_placeholder = any(splice.is_placeholder for repair in version.repairs for splice in repair.splices)
    for span in _sort_spans(list(result.findings), first_round):
        finding = result.findings[span]
        if span not in first_round.user_spans:
            explanation, newline, engine_text = finding.message.partition("\n")
            may_be_caused = span in result.later_stage_spans and version.patches_function(span)
            explanation += _LATER_FAULT_TEXT + (_PATCHED_CODE_TEXT if may_be_caused else "")
            finding = replace(finding, message=explanation + newline + engine_text)
        if span not in result.unpatched_spans and finding.file in diffs:
            is_partial = bool(result.unpatched_spans)
            finding = replace(
                finding, patch=diffs[finding.file], has_placeholder=has_placeholder, has_partial_patch=is_partial
            )
        findings.append(finding)
    return findings


def _sort_spans(spans: list[Span], first_round: SearchRound) -> list[Span]:
    """Return `spans` in the order of the eager run. The first stays first, since the verdict rests on it."""
    events = first_round.comparison.eager.events if len(spans) > 2 else []
    first_indices = {event.statement.span: index for index, event in reversed(list(enumerate(events)))}

    def get_position(span: Span) -> tuple[int, int]:
        """A statement that did not run eagerly has the index of its innermost header that did."""
        statement = first_round.version.sources[span.file].statements_by_line.get(span.line)
        lines = (statement.line, *(line for line, _ in reversed(statement.branches))) if statement else ()
        indices = (first_indices.get(Span(span.file, line)) for line in lines)
        return next((index for index in indices if index is not None), len(events)), span.line

    return spans[:1] + sorted(spans[1:], key=get_position)
