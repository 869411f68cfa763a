"""Finds the setting, the pass and the op that make the predictor differ, where the saved model matches."""

from __future__ import annotations

import re
import tempfile
import zlib
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cache
from itertools import zip_longest
from pathlib import Path
from typing import TypeVar

from ...analysis.run_comparison import RunComparison
from ...base.causes import Cause
from ...base.span import Span
from ...engines.export_options import ExportOptions
from ...importer.legacy_programs import is_legacy_program
from ...report.model import Finding
from ...source.statements import read_source_text
from .op_bisection import FaultyOp, find_first_faulty_op
from .runner import StageRunner
from .symptom import build_finding

_Item = TypeVar("_Item")
_DUMP_HEADER = re.compile(r"IRPrinting on \S+ (before|after) (\w+) pass")
_REQUIRED_PASSES = frozenset({"replace_fetch_with_shadow_output_pass"})  # without it the predictor has no outputs


def explain_predictor_fault(
    runner: StageRunner, comparison: RunComparison, is_fixed_by: Callable[[ExportOptions], bool]
) -> tuple[Finding, FaultyOp | None]:
    """Return the finding for `comparison`, and its op. `is_fixed_by` tests the predictor with other options."""
    options = runner.export_options
    if finding := _explain_config_calls(runner, comparison, is_fixed_by):
        return finding, None
    if comparison.failure and is_fixed_by(replace(options, uses_handles=False)):
        return _explain_handle_failure(runner, comparison), None
    runner.report_progress("searching the predictor's passes")
    faulty_passes = find_faulty_items(
        _record_passes(runner, comparison), lambda names: is_fixed_by(replace(options, deleted_passes=names))
    )
    op = find_first_faulty_op(runner, comparison)
    span = (op and op.op.span) or runner.target_context.definition
    verb = "fails" if comparison.failure else "differs"
    location = f" at `{op.name}`" if op else ""
    message = f"The exported model matches, but the predictor {verb}{location}."
    if faulty_passes:
        names = " and ".join(f"`{name}`" for name in faulty_passes)
        code = "; ".join(f'config.delete_pass("{name}")' for name in faulty_passes)
        message += f" It matches without {names}."
        return _build_proved_finding(comparison, span, Cause.PREDICTOR_PASS, message, f"Add `{code}`."), op
    if is_fixed_by(replace(options, uses_onednn=False)):
        message += " It matches without oneDNN, but deleting passes does not help."
        fix = "Add `config.disable_onednn()`."
    else:
        message += " Neither deleting its passes nor disabling oneDNN helps."
        fix = "Write this line with other ops, or run the files with `paddle.jit.load`."
    return _build_proved_finding(comparison, span, Cause.PREDICTOR, message, fix), op


def _build_proved_finding(comparison: RunComparison, span: Span, cause: Cause, message: str, fix: str) -> Finding:
    return replace(build_finding(comparison, span, cause, message, fix), evidence="experiment")


def _explain_config_calls(
    runner: StageRunner, comparison: RunComparison, is_fixed_by: Callable[[ExportOptions], bool]
) -> Finding | None:
    """Return a finding if the predictor matches without some of the calls that `configure_predictor` makes."""
    calls = dict.fromkeys(comparison.unprobed.metadata.get("config_calls", ()), True)
    options = runner.export_options
    faulty_calls = find_faulty_items(calls, lambda calls: is_fixed_by(replace(options, skipped_config_calls=calls)))
    if not faulty_calls:
        return None
    names = " and ".join(f"`config.{name}`" for name, _ in faulty_calls)
    message = (
        f"The exported model matches, but the predictor {'fails' if comparison.failure else 'differs'} with the "
        f"settings of `configure_predictor`. It matches without {names}."
    )
    span = faulty_calls[0][1]
    span = span if read_source_text(span.file) else runner.target_context.definition
    return _build_proved_finding(comparison, span, Cause.PREDICTOR, message, f"Remove {names}.")


def _explain_handle_failure(runner: StageRunner, comparison: RunComparison) -> Finding:
    exit_node = comparison.exit_nodes.get(comparison.first_faulty_call)
    span = exit_node.statement.span if exit_node else runner.target_context.definition
    message = "The exported model matches, but the predictor fails when it is fed through `get_input_handle`."
    fix = "Call `predictor.run(tensors)`, which matches."
    bodies = (program.body for program in comparison.unprobed.programs)
    if inputs := [value for body in bodies for value in body.args if value in body.results]:
        message += f" The model returns its input `{inputs[0].name}`."
        fix += " Or remove that input from the results."
    return _build_proved_finding(comparison, span, Cause.PREDICTOR, message, fix)


def _record_passes(runner: StageRunner, comparison: RunComparison) -> dict[str, bool]:
    with tempfile.TemporaryDirectory(prefix="dy2lab-") as directory:
        log_path = Path(directory, "passes.txt")
        log_path.touch()
        options = replace(runner.export_options, pass_log_path=str(log_path))
        runner.wait_for_static_run(runner.start_run(comparison.calls[:1], comparison.run_kind, export=options))
        with log_path.open(encoding="utf-8", errors="replace") as log:
            if is_legacy_program(options.files or ""):  # the log has only the names
                return dict.fromkeys(log.read().split(), False)
            return parse_pass_log(log)


def parse_pass_log(lines: Iterable[str]) -> dict[str, bool]:
    """Return each pass in the output of `switch_ir_debug`, in order, and whether it changed the program or failed."""
    checksums: list[tuple[str, str, int]] = []
    for line in lines:
        if header := _DUMP_HEADER.search(line):
            checksums.append((header[1], header[2], 0))
        elif checksums and line.startswith(" "):  # an op
            moment, name, checksum = checksums[-1]
            checksums[-1] = moment, name, zlib.crc32(line.encode(), checksum)
    passes: dict[str, bool] = {}
    for (moment, name, checksum), following in zip_longest(checksums, checksums[1:]):
        if moment == "before" and name not in _REQUIRED_PASSES:
            passes[name] = passes.get(name, False) or following != ("after", name, checksum)
    return passes


def find_faulty_items(
    items: Mapping[_Item, bool], is_fixed_without: Callable[[tuple[_Item, ...]], bool]
) -> tuple[_Item, ...]:
    """Return a minimal set of `items`, which are passes or settings, to remove. Those mapped to True are tried alone.

    One may not suffice: another pass can match the same pattern.
    """
    is_fixed_without = cache(is_fixed_without)
    for item, is_likely in items.items():
        if is_likely and is_fixed_without((item,)):
            return (item,)
    candidates = list(items)
    if not (candidates and is_fixed_without(tuple(candidates))):
        return ()
    faulty: tuple[_Item, ...] = ()
    while candidates and not (faulty and is_fixed_without(faulty)):
        indices = range(len(candidates) - 1)
        last = bisect_left(indices, True, key=lambda index: is_fixed_without((*candidates[: index + 1], *faulty)))
        faulty, candidates = (candidates[last], *faulty), candidates[:last]
    return faulty
