"""Finds the first op of a saved program on which a runtime, such as the predictor, differs from `jit.load`."""

from __future__ import annotations

import json
import tempfile
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from itertools import filterfalse
from pathlib import Path
from typing import NamedTuple

from ...analysis.run_comparison import ComparedOutput, RunComparison
from ...engines.export_options import ExportOptions
from ...engines.run_kind import SAVED
from ...importer.program_truncation import ResultIndex, SavedProgram
from ...ir.graph import Op, Program
from ...isolation.debug_target import Call
from ...report.model import Step
from ..steps import StepList
from .runner import StageRunner

_EXTRA_RUN_COUNT = 8  # an op that reads freed memory gives a mismatch only in some runs


class FaultyOp(NamedTuple):
    """The first op that fails or differs in a runtime."""

    op: Op
    body_index: int  # of the op, or of the top-level op that contains it
    step: Step | None  # its result under `jit.load` and in the runtime; None if the runtime failed

    @property
    def name(self) -> str:
        """The op's kind, without Paddle's prefix."""
        return self.op.kind.removeprefix("pd_op.")


@dataclass(frozen=True)
class TruncatedRuns:
    """Runs truncated copies of a saved program with `jit.load` and in the runtime of `comparison`."""

    runner: StageRunner
    comparison: RunComparison
    calls: tuple[Call, ...]
    options: ExportOptions  # its `files` is the path of the copies
    program: Program  # with source locations
    saved_program: SavedProgram

    def compare_program(self, program_json: str, runtime_options: ExportOptions | None = None) -> RunComparison:
        """Compare the outputs of `program_json`. With `runtime_options`, the runtime opens other files instead."""
        Path(self.options.files or "").write_text(program_json, encoding="utf-8")
        runner, run_kind = self.runner, self.comparison.run_kind
        futures = (
            runner.start_run(self.calls, SAVED, export=self.options),
            runner.start_run(self.calls, run_kind, export=runtime_options or self.options),
        )
        expected, actual = map(runner.wait_for_static_run, futures)
        truncated = RunComparison(self.calls, expected, actual, None, self.comparison.store, run_kind)
        if not any(map(_is_scalar_of_other_rank, self.comparison.mismatches)):
            # Runtimes give some scalars the shape [1], which broadcasting then hides.
            truncated.outputs[:] = filterfalse(_is_scalar_of_other_rank, list(truncated.outputs))
        return truncated

    def build_faulty_op(self, ops: Sequence[Op], op_index: int, truncated: RunComparison) -> FaultyOp:
        """Return the op at `op_index`, with the first output of `truncated` that has a mismatch."""
        op = ops[op_index]
        if op.kind == "builtin.split":  # it only unpacks the list that the faulty op returns
            op = next((producer for producer in ops if op.inputs[0] in producer.outputs), op)
        faulty_op = FaultyOp(op, op_index, None)
        if truncated.failure:
            return faulty_op
        call, pair = truncated.mismatches[0]
        step_list = StepList(truncated, op.span or self.runner.target_context.definition, [])
        assert pair.comparison
        step = replace(
            step_list.steps_by_output[call, pair.name],
            name=f"{faulty_op.name}(...)",
            call=min(call, self.comparison.first_faulty_call),
            layer=op.layer,
            note=pair.comparison.format_note(truncated.run_kind),
        )
        return faulty_op._replace(step=step)

    def bisect_program(self) -> FaultyOp | None:
        """Return the first op after which a live value differs, or the runtime fails."""
        return self._bisect_ops(self.saved_program, self.program.body.ops, 0)

    def _bisect_ops(self, saved_program: SavedProgram, ops: Sequence[Op], first_index: int) -> FaultyOp | None:
        @cache
        def find_fault_up_to(last_index: int) -> RunComparison | None:
            outputs: list[ResultIndex] = saved_program.list_live_results(last_index)
            truncated = self.compare_program(saved_program.truncate_ops(last_index, outputs)) if outputs else None
            if truncated is None or truncated.eager.failure or truncated.is_match:
                return None
            return truncated if truncated.failure or not self.comparison.failure else None  # not another, lesser fault

        index = bisect_left(range(len(ops)), True, first_index, key=lambda index: bool(find_fault_up_to(index)))
        if index == len(ops) or not (truncated := find_fault_up_to(index)):
            return None
        executed_spans = {event.statement.span for event in self.comparison.eager.events}
        # A branch that no call took can fail to convert, but has no values that differ.
        blocks = sorted(
            enumerate(ops[index].blocks), key=lambda item: not any(op.span in executed_spans for op in item[1].ops)
        )
        for block_index, block in blocks:
            inlined_program = saved_program.inline_block(index, block_index)
            if inner_op := self._bisect_ops(inlined_program, [*ops[:index], *block.ops], index):
                return inner_op._replace(body_index=index)
        return self.build_faulty_op(ops, index, truncated)


def _is_scalar_of_other_rank(output: ComparedOutput) -> bool:
    eager, static = output.pair.eager, output.pair.static
    return bool(eager and static) and {eager and eager.shape, static and static.shape} == {(), (1,)}


@contextmanager
def prepare_truncated_runs(runner: StageRunner, comparison: RunComparison) -> Iterator[TruncatedRuns | None]:
    """Save the program of `comparison` to a temporary directory. The result is None if that fails."""
    runner.report_progress("finding the op")
    # The calls before the first mismatch are repeated too: some faults need an earlier run of the same predictor.
    calls = comparison.calls[: comparison.first_faulty_call + 1]
    options = replace(runner.export_options, onnx_file=None)
    if comparison.run_kind.reuses_memory and not comparison.failure:
        calls += (calls[-1]._replace(is_generated=True),) * _EXTRA_RUN_COUNT
    with tempfile.TemporaryDirectory(prefix="dy2lab-") as directory:
        path = Path(directory, "model.json")
        saving_options = replace(options, copy_prefix=str(path.with_suffix("")))
        run = runner.wait_for_static_run(runner.start_run(calls, SAVED, export=saving_options, records_programs=True))
        if run.failure:
            yield None
            return
        input_paths = run.metadata.get("input_paths", options.input_paths)
        options = replace(options, files=str(path), input_paths=input_paths, returns_flat_outputs=True)
        # Only the programs of `comparison` have the source locations for the user's own files.
        has_own_files = runner.export_options.files and comparison.unprobed.programs
        program = (comparison.unprobed if has_own_files else run).programs[0]
        yield TruncatedRuns(runner, comparison, calls, options, program, SavedProgram(json.loads(path.read_bytes())))


def find_first_faulty_op(runner: StageRunner, comparison: RunComparison) -> FaultyOp | None:
    """Bisect truncated copies of the program. Each runs in the runtime of `comparison` and with `jit.load`."""
    with prepare_truncated_runs(runner, comparison) as runs:
        return runs and runs.bisect_program()
