"""The end of a finding's message, which describes the failure or the first mismatch."""

from __future__ import annotations

from ...analysis.run_comparison import RunComparison
from ...base.causes import Cause
from ...base.span import Span
from ...report.model import Finding


def describe_symptom(comparison: RunComparison) -> str:
    """Return the failure or the first mismatch of `comparison`, with leading white space."""
    if failure := comparison.failure:
        if failure.error_type:
            return f"\n{failure.error_type}: {failure.reason}"
        return f" The run stopped: {failure.reason}."
    call, pair = comparison.mismatches[0]
    assert pair.comparison
    symptom = f" `{pair.name}` is {pair.comparison.format_note(comparison.run_kind)}."
    if shapes_text := comparison.calls[call].shapes_text:
        symptom += f" That is on an input of ours that the spec allows ({shapes_text})."
    return symptom


def build_finding(comparison: RunComparison, span: Span, cause: Cause, message: str, fix: str = "") -> Finding:
    """Return a finding at `span`, whose `message` is followed by the symptom of `comparison`."""
    detail = comparison.failure.detail if comparison.failure else ""
    evidence = "none" if cause == Cause.UNKNOWN else "recording"
    return Finding(*span, cause, message + describe_symptom(comparison), fix, detail=detail, evidence=evidence)
