"""The findings of `export_model` for code that dy2lab's converter does not support."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ...analysis.run_comparison import RunComparison
from ...base.causes import Cause
from ...base.span import Span
from ..located_fault import LocatedFault


def restate_faults(comparison: RunComparison, faults: Sequence[LocatedFault]) -> Sequence[LocatedFault]:
    """Return `faults`, with the converter's own reason if it rejected the model, or saw state that they do not name."""
    diagnostics, first = comparison.unprobed.diagnostics, faults[0]
    diagnostic = next((item for item in diagnostics if item.cause != Cause.FROZEN_VALUE), None)
    if diagnostic is None and first.finding.cause == Cause.UNKNOWN:
        diagnostic = next(iter(diagnostics), None)
    if diagnostic is None:
        return faults
    exit_node = comparison.exit_nodes.get(0)  # an unsupported result has no location of its own
    rule_span = Span(first.finding.file, first.finding.line)
    span = diagnostic.span or (exit_node.statement.span if exit_node else rule_span)
    is_explained = first.finding.cause != Cause.UNKNOWN and span == rule_span
    finding = replace(
        first.finding,
        file=span.file,
        line=span.line,
        cause=first.finding.cause if is_explained else diagnostic.cause,
        message=diagnostic.message,
        fix=diagnostic.fix,
        chain=first.finding.chain if is_explained else (),
        evidence="recording",
    )
    hypotheses = [hypothesis._replace(finding=finding) for hypothesis in first.hypotheses]
    return [LocatedFault(finding, hypotheses, first.node)]
