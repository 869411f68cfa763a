"""The fault of a saved program in which two inputs have the same name."""

from __future__ import annotations

from collections import Counter

from ...analysis.run_comparison import RunComparison
from ...base.causes import Cause
from ...report.model import Finding
from .runner import StageRunner
from .symptom import build_finding


def explain_duplicate_input_name(runner: StageRunner, comparison: RunComparison) -> Finding | None:
    """Return a finding if inputs of the program of `comparison` share a name."""
    name_counts = Counter(value.name for program in comparison.unprobed.programs[:1] for value in program.body.args)
    if (name := next((name for name, count in name_counts.items() if count > 1), None)) is None:
        return None
    message = (
        f"{name_counts[name]} inputs of the exported model have the name `{name}`, so they receive the same tensor."
    )
    fix = "Give each input an `InputSpec` object of its own, with a different `name`."
    return build_finding(comparison, runner.target_context.definition, Cause.SPEC_MISMATCH, message, fix)
