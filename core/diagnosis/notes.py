"""The notes of a report: the limits of the verdict, and observations that are not faults."""

from __future__ import annotations

from collections.abc import Iterator

from ..analysis.run_comparison import RunComparison
from ..base.span import Span
from ..base.text_format import format_list
from ..report.model import Step
from ..report.sources import Sources

_MAX_LISTED_COUNT = 5


def generate_notes(run_comparison: RunComparison, steps: list[Step], sources: Sources) -> Iterator[str]:
    """Yield the notes for `run_comparison` and its `steps`."""
    yield from run_comparison.notes
    yield from _describe_non_finite_values(run_comparison, steps, sources)
    if run_comparison.is_match:
        yield from _describe_untaken_branches(run_comparison, sources)
        yield from _describe_unpropagated_mismatches(steps, sources)
    yield from _describe_recording_limits(run_comparison, steps)


def _describe_non_finite_values(run_comparison: RunComparison, steps: list[Step], sources: Sources) -> Iterator[str]:
    first_steps: dict[tuple[str, str], Step] = {}
    for step in steps:
        for side_name, side in (("eager", step.left), ("static", step.right)):
            if side and not side.finite:
                first_steps.setdefault(
                    (run_comparison.store.describe_non_finite(side.key) or "NaN or Inf", side_name), step
                )
    for (description, side_name), step in first_steps.items():
        is_on_both_sides = first_steps.get((description, "eager")) is first_steps.get((description, "static"))
        if not (is_on_both_sides and side_name == "static"):
            side = "on both sides" if is_on_both_sides else f"on the {side_name} side"
            location = sources.format_location(Span(step.file, step.line))
            yield f"The first {description} {side} is in `{step.name}` ({location})."


def _describe_untaken_branches(run_comparison: RunComparison, sources: Sources) -> Iterator[str]:
    if run_comparison.eager.is_truncated:
        return
    taken_branches = {
        (event.statement.file, branch) for event in run_comparison.eager.events for branch in event.statement.branches
    }
    untaken_spans: dict[tuple[str, tuple[int, int]], Span] = {}
    for site in run_comparison.sites:
        file = site.statement.file
        untaken_branch = next(
            (branch for branch in site.statement.branches if (file, branch) not in taken_branches), None
        )
        if untaken_branch and site.role != "exit" and Span(file, untaken_branch[0]) in run_comparison.graph_headers:
            untaken_spans.setdefault((file, untaken_branch), site.statement.span)
    if untaken_spans:
        locations = format_list(
            (sources.format_location(span) for span in untaken_spans.values()), _MAX_LISTED_COUNT, "; "
        )
        yield f"No input took these data-dependent branches, so they were not compared: {locations}."


def _describe_unpropagated_mismatches(steps: list[Step], sources: Sources) -> Iterator[str]:
    mismatches = {(step.name, Span(step.file, step.line)): None for step in steps if step.status == "differs"}
    if mismatches:
        locations = format_list(
            (f"`{name}` ({sources.format_location(span)})" for name, span in mismatches), _MAX_LISTED_COUNT, "; "
        )
        yield f"These values differ, but changed no output in these calls: {locations}."


def _describe_recording_limits(run_comparison: RunComparison, steps: list[Step]) -> Iterator[str]:
    probed = run_comparison.probed
    probed_error = probed and probed.metadata.get("recording_error")
    if error := run_comparison.eager.metadata.get("recording_error") or probed_error:
        yield f"An error in dy2lab ended the recording of steps. The outputs of every call were compared.\n{error}"
    elif run_comparison.eager.is_truncated or (probed and probed.is_truncated):
        yield f"Only the first {len(steps):,} steps were recorded. The outputs of every call were compared."
    if probed and "has_rounded_values" in probed.metadata:
        yield (
            "Before Paddle 3.3, the static side of a step has only six significant digits if it is a large float32 "
            "tensor. The outputs were compared with all their digits."
        )
    if probed and probed.failure and not run_comparison.failure:
        yield f"Only the probed run failed, so the steps have no static values.\n{probed.failure.reason}"
    sides = (side for step in steps for side in (step.left, step.right) if side and side.dtype and side.key is None)
    if run_comparison.store.has_omitted_data() and (omitted_count := sum(1 for _ in sides)):
        yield (
            f"{omitted_count:,} values did not fit in the budget or on the disk. They were compared by digest and "
            "summary, and cannot be viewed."
        )
