"""The findings for Python state that an export freezes, although its results match in every call that was made."""

from __future__ import annotations

from collections.abc import Iterable

from ...analysis.run_comparison import RunComparison
from ...base.causes import Cause
from ...base.span import Span
from ...recording.events import Event
from ...recording.run import EngineDiagnostic
from ...report.model import Finding

_FIX = "Keep the state in a buffer of a fixed shape, or pass it in and return it as a tensor."


def explain_frozen_state(
    comparison: RunComparison, diagnostics: Iterable[EngineDiagnostic], definition: Span
) -> list[Finding]:
    """Return a finding for each of `diagnostics`. It is a fault unless the model only writes the state, like a log."""
    findings = []
    for diagnostic in diagnostics:
        is_harmless = diagnostic.span is not None and _is_write_only(comparison, diagnostic.span)
        message = diagnostic.message + (" No output depends on it." if is_harmless else "")
        span = diagnostic.span or definition
        findings.append(Finding(*span, Cause.FROZEN_VALUE, message, diagnostic.fix, fault=not is_harmless))
    return findings


def find_recorded_state(comparison: RunComparison, has_python_state: bool) -> list[EngineDiagnostic]:
    """Return each statement that stores a Python value which matches in the first call, and differs in a later one.

    This serves a converter that reports no state itself.
    """
    if not _is_recorded(comparison):
        message = "The model changes Python state in each call, and the recording is too incomplete to follow it."
        return [EngineDiagnostic(None, Cause.FROZEN_VALUE, message, _FIX)] if has_python_state else []
    first_mismatches: dict[Span, tuple[int, str]] = {}
    for node in comparison.timeline.nodes:
        stored_names = {write.name for write in node.event.writes if write.location.scope != "local"}
        for pair in node.pairs:
            if pair.is_mismatch and pair.variable in stored_names and pair.eager and not pair.eager.is_tensor:
                first_mismatches.setdefault(node.statement.span, (node.event.call, pair.variable))
    return [
        EngineDiagnostic(span, Cause.FROZEN_VALUE, f"`{name}` changes in each call, and not in the files.", _FIX)
        for span, (call, name) in first_mismatches.items()
        if call > 0
    ]


def _is_recorded(comparison: RunComparison) -> bool:
    probed = comparison.probed
    return bool(probed and not (probed.failure or probed.is_truncated or comparison.eager.is_truncated))


def _is_write_only(comparison: RunComparison, span: Span) -> bool:
    """Return whether the statement at `span` only updates variables that no statement uses for anything else."""
    events = [*comparison.eager.events, *comparison.sites]
    own_events = [event for event in events if event.role != "exit" and event.statement.contains_span(span)]
    # By name, since the identity of an owner can differ between runs.
    names = {write.location.name for event in own_events for write in event.writes if write.location.scope != "local"}

    def is_update(event: Event) -> bool:
        return event.role == "statement" and all(
            write.location.scope != "local" and write.location.name in names for write in event.writes
        )

    def reads_state(event: Event) -> bool:
        locations = (location for read in event.reads for location in read.locations)
        return any(location.scope != "local" and location.name in names for location in locations)

    updates = {
        event.statement for event in events if event.writes and is_update(event) and event.statement.kind != "return"
    }
    users = {event.statement for event in (*own_events, *filter(reads_state, events))}
    return _is_recorded(comparison) and bool(names) and users <= updates
