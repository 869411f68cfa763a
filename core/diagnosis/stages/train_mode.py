"""The effect of saving a model that is in train mode. The reference is always the eager model in eval mode."""

from __future__ import annotations

from collections.abc import Iterator

from ...analysis.fault_localization import find_root_causes_of_calls
from ...analysis.run_comparison import RunComparison
from ...base.causes import Cause
from ...base.span import Span
from ...engines.run_kind import EAGER
from ...importer.program_alignment import ProgramAlignment, have_same_attributes
from ...ir.graph import Program
from ...isolation.debug_target import DebugTarget
from ...recording.events import Event
from ...report.model import Finding
from ...source.statements import Statement
from .runner import StageRunner
from .symptom import build_finding

_TRACE_BUDGET_BYTES = 1 << 26


def has_training_layer(debug_target: DebugTarget) -> bool:
    """Return whether any layer of `debug_target` is in train mode."""
    return any(layer.training for root in debug_target.layers.values() for layer in root.sublayers(include_self=True))


def explain_train_mode(runner: StageRunner, train_comparison: RunComparison, eval_comparison: RunComparison) -> Finding:
    """Return the finding for a model whose export differs in train mode, and matches in eval mode."""
    programs = [*train_comparison.unprobed.programs[:1], *eval_comparison.unprobed.programs[:1]]
    spans = list(train_comparison.failure.frames[::-1]) if train_comparison.failure else []
    spans += _list_unpaired_spans(*programs) if len(programs) == 2 else []
    headers = dict.fromkeys(
        event.statement for event in train_comparison.eager.events if event.role == "header" and _reads_mode(event)
    )
    # Prefer the `if self.training` that selected the code.
    selecting_spans = (header.span for span in spans for header in reversed(headers) if _precedes(runner, header, span))
    span = next(selecting_spans, spans[0] if spans else runner.target_context.definition)
    message = (
        "The model is in train mode, so `jit.save` keeps the code that runs here for training. "
        "The export matches if the model is in eval mode."
    )
    return build_finding(
        train_comparison, span, Cause.EXPORT, message, "Call `eval()` on the model before `paddle.jit.save`."
    )


def _reads_mode(event: Event) -> bool:
    return any(read.name.endswith(".training") for read in event.reads)


def _list_unpaired_spans(train_program: Program, eval_program: Program) -> list[Span]:
    """Return the source locations of the ops that only one of the programs has."""
    pairs = ProgramAlignment(train_program, eval_program).ops
    # `jit.save` itself switches an op with `is_test` to inference.
    paired_ops = {
        op for pair in pairs.items() if "is_test" in pair[0].attrs or have_same_attributes(*pair) for op in pair
    }
    ops = (op for op in (*train_program.ops, *eval_program.ops) if op not in paired_ops and "is_test" not in op.attrs)
    return [op.span for op in ops if op.span]


def _precedes(runner: StageRunner, header: Statement, span: Span) -> bool:
    """Return whether `span` follows `header` in the same function."""
    statement = runner.sources[span.file].statements_by_line.get(span.line) if span.file == header.file else None
    function, other_function = header.function, statement and statement.function
    return bool(function and other_function and function.line == other_function.line and header.line <= span.line)


def _compare_modes(runner: StageRunner, comparison: RunComparison, call_count: int) -> RunComparison | None:
    """Compare the first call in the model's own mode, made `call_count` times, with that in eval mode.

    Return None if its results are the same in both.
    """
    if not has_training_layer(runner.target_context.debug_target):
        return None
    calls = comparison.calls[:1] + (comparison.calls[0]._replace(is_generated=True),) * (call_count - 1)
    run = runner.wait_for_eager_run(
        runner.start_run(calls, EAGER, records_statements=True, uses_eval_mode=False, budget=_TRACE_BUDGET_BYTES)
    )
    mode_comparison = RunComparison(calls, run, comparison.eager, comparison.eager, comparison.store)
    differs = any(output.is_returned and output.call == 0 for output in mode_comparison.mismatches)
    return mode_comparison if differs else None


def describe_train_mode(runner: StageRunner, comparison: RunComparison) -> Iterator[str]:
    """Yield a note if the eager model gives other results in its own mode than in eval mode."""
    if mode_comparison := _compare_modes(runner, comparison, 1):
        root = next(iter(find_root_causes_of_calls(mode_comparison, [0])), None)
        location = f", first at {runner.sources.format_location(root.node.statement.span)}" if root else ""
        yield (
            f"The model is in train mode, and gives other results in eval mode{location}. "
            "An export is for inference, so it was compared with the model in eval mode."
        )


def find_ambiguous_mode(runner: StageRunner, comparison: RunComparison) -> Finding | None:
    """Return a finding if the model's code reads its mode, and gives repeatable results that eval mode does not.

    Random results or updated buffers show that train mode is not meant for inference. Otherwise it may be.
    """
    readers = [event.statement for event in comparison.eager.events if _reads_mode(event)]
    if not (readers and (mode_comparison := _compare_modes(runner, comparison, 2))):
        return None
    results = list(mode_comparison.eager.results.values())
    result_keys = [[value.key for _, value in result.outputs] for result in results]
    if result_keys[1:] != result_keys[:1] or any(value.is_changed for value in results[0].state):
        return None
    root_spans = (root.node.statement.span for root in find_root_causes_of_calls(mode_comparison, [0]))
    selectors = (reader for span in root_spans for reader in reversed(readers) if _precedes(runner, reader, span))
    return Finding(
        *next(selectors, readers[0]).span,
        Cause.EXPORT,
        "The model is in train mode, and this line reads that mode. "
        "The files would hold it in eval mode, in which it gives other results.",
        "Call `eval()` on the model before the export.",
        evidence="experiment",
    )
