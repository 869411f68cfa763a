"""The differences between two reports, such as those before and after a fix."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import xxhash

from ..base.errors import Dy2labError
from ..base.text_format import escape_control_characters
from ..ir.graph import Block, Program, Value
from ..ir.printer import format_attribute
from .diagram import get_short_kind
from .model import Finding, Report, Verdict

_VARIABLE_NAME = re.compile(r"(?<![\w.])[^\W\d]\w*\b(?!\()")  # not an attribute, and not a called function
_GENERATED_NUMBER = re.compile(r"_\d+\b")  # Paddle numbers unnamed tensors across the whole process
CONTEXT_OP_COUNT = 2  # unchanged ops shown around a change
BACKGROUND_COLORS = {"-": "rgba(230, 120, 20, .18)", "+": "rgba(30, 130, 220, .18)"}


@dataclass(frozen=True, repr=False)
class ReportDiff:
    """The changes in verdict, findings and ops between two reports."""

    verdicts: tuple[Verdict, Verdict]
    resolved: tuple[Finding, ...]  # only in the first report
    introduced: tuple[Finding, ...]  # only in the second
    differing_steps: tuple[int, int]
    ops: tuple[str, ...]  # changed ops and those near them, each marked "-", "+" or " "

    @property
    def removed_ops(self) -> list[str]:
        """The text of each op that only the first report has."""
        return [line[1:].strip() for line in self.ops if line.startswith("-")]

    @property
    def added_ops(self) -> list[str]:
        """The text of each op that only the second report has."""
        return [line[1:].strip() for line in self.ops if line.startswith("+")]

    def __repr__(self) -> str:
        return escape_control_characters("\n".join(self._format_lines()))

    def _repr_html_(self) -> str:
        rows = "".join(
            f'<div style="padding: 0 8px; background: {BACKGROUND_COLORS.get(line[0], "none")}">{escape(line)}</div>'
            for line in self._format_lines()
        )
        return f'<div style="font-family: monospace; line-height: 1.5; white-space: pre-wrap">{rows}</div>'

    def _format_lines(self) -> Iterator[str]:
        yield f"Verdict: {_format_change(*self.verdicts)}"
        yield f"Steps that differ: {_format_change(*self.differing_steps)}"
        if self.resolved or self.introduced:
            yield "Findings:"
        for mark, findings in (("-", self.resolved), ("+", self.introduced)):
            for finding in findings:
                yield f"{mark} line {finding.line}, {finding.cause}: {finding.message}"
        yield f"Ops: {len(self.removed_ops)} removed, {len(self.added_ops)} added" if self.ops else "Ops: the same"
        yield from self.ops


def diff(before: Report, after: Report) -> ReportDiff:
    """Compare the verdicts, findings and programs of two reports, ignoring line numbers."""
    for parameter_name, report in (("before", before), ("after", after)):
        if not isinstance(report, Report):
            raise Dy2labError(f"`{parameter_name}` must be a Report, but `diff` was given a {type(report).__name__}.")
    return ReportDiff(
        verdicts=(before.verdict, after.verdict),
        resolved=_find_unmatched_findings(before, after),
        introduced=_find_unmatched_findings(after, before),
        differing_steps=(_count_mismatches(before), _count_mismatches(after)),
        ops=tuple(_diff_op_lines(*_list_op_lines(_OpListing(before.programs), _OpListing(after.programs)))),
    )


def _format_change(before: object, after: object) -> str:
    return f"{before} (unchanged)" if before == after else f"{before} → {after}"


def _count_mismatches(report: Report) -> int:
    return sum(step.is_mismatch for step in report.steps)


def _find_unmatched_findings(report: Report, other_report: Report) -> tuple[Finding, ...]:
    """Return the findings of `report` whose cause and code match no finding of `other_report`, even if renamed."""

    def get_key(owner: Report, finding: Finding, ignores_names: bool) -> tuple[str, str]:
        code = owner.get_source_line(finding.file, finding.line) or finding.message
        return finding.cause, _VARIABLE_NAME.sub("_", code) if ignores_names else code

    findings, other_findings = list(report.findings), list(other_report.findings)
    for ignores_names in (False, True):
        for finding in tuple(findings):
            key = get_key(report, finding, ignores_names)
            if other := next(
                (other for other in other_findings if get_key(other_report, other, ignores_names) == key), None
            ):
                findings.remove(finding)
                other_findings.remove(other)
    return tuple(findings)


class _OpListing:
    """One line for each op of `programs`. Value numbers are omitted, since one new op would shift all later ones."""

    def __init__(self, programs: Sequence[Program]) -> None:
        self.lines: list[str] = []
        self.operands: list[list[Value]] = []  # of each line
        self.definitions: dict[Value, tuple[int, int]] = {}  # the line of each value, and its index in that line
        for program in programs:
            inputs, outputs = program.body.args, program.body.results
            self._add_line(f"inputs({_format_types(inputs)})", [], inputs)
            self._add_block(program.body, "")
            self._add_line(f"outputs({_format_types(outputs)})", outputs, [])

    def _add_line(self, text: str, operands: list[Value], results: list[Value]) -> None:
        self.definitions |= {value: (len(self.lines), index) for index, value in enumerate(results)}
        self.lines.append(text)
        self.operands.append(operands)

    def _add_block(self, block: Block, indent: str) -> None:
        for op in block.ops:
            operands = [value for value in op.inputs if value is not None]
            arguments = [str(value.type) for value in operands]
            arguments += [f"{name}={_format_whole_attribute(value)}" for name, value in sorted(op.attrs.items())]
            layer_comment = f"  # {op.layer}" if op.layer else ""
            self._add_line(
                f"{indent}{get_short_kind(op)}({', '.join(arguments)}) -> {_format_types(op.outputs)}{layer_comment}",
                [*operands, *(value for nested_block in op.blocks for value in nested_block.results)],
                [*op.outputs, *(value for nested_block in op.blocks for value in nested_block.args)],
            )
            for index, nested_block in enumerate(op.blocks):
                if index:
                    self._add_line(f"{indent}else", [], [])
                self._add_block(nested_block, indent + "    ")


def _list_op_lines(before: _OpListing, after: _OpListing) -> tuple[list[str], list[str]]:
    """Return the lines of both listings. An op that only reads other values than before names its operands."""
    blocks = difflib.SequenceMatcher(None, before.lines, after.lines).get_matching_blocks()
    after_indices = {
        start + offset: after_start + offset for start, after_start, size in blocks for offset in range(size)
    }
    retained_indices = set(after_indices.values())

    def is_other_value(old_value: Value, new_value: Value) -> bool:
        old, new = before.definitions.get(old_value), after.definitions.get(new_value)
        if old is None and new is None:  # parameters
            return _GENERATED_NUMBER.sub("", old_value.name) != _GENERATED_NUMBER.sub("", new_value.name)
        if (old and old[0] not in after_indices) or (new and new[0] not in retained_indices):
            return False  # the diff already shows the op that produces it
        return (old and (after_indices[old[0]], old[1])) != new

    before_lines, after_lines = list(before.lines), list(after.lines)
    for index, after_index in after_indices.items():
        if any(map(is_other_value, before.operands[index], after.operands[after_index])):
            before_lines[index] += f"  # read {', '.join(map(str, before.operands[index]))}"
            after_lines[after_index] += f"  # now reads {', '.join(map(str, after.operands[after_index]))}"
    return before_lines, after_lines


def _format_types(values: Sequence[Value]) -> str:
    return ", ".join(str(value.type) for value in values)


def _format_whole_attribute(value: Any) -> str:
    """Format `value`, with a digest of the data if the text omits some of it."""
    text = format_attribute(value)
    if hasattr(value, "tobytes") and text.startswith("<"):
        return f"{text} #{xxhash.xxh32_hexdigest(value.tobytes())}"
    if isinstance(value, list | tuple | str) and "..." in text:
        return f"{text} #{xxhash.xxh32_hexdigest(ascii(value).encode())}"
    return text


def _diff_op_lines(before: list[str], after: list[str]) -> Iterator[str]:
    for index, hunk in enumerate(difflib.SequenceMatcher(None, before, after).get_grouped_opcodes(CONTEXT_OP_COUNT)):
        if index:
            yield "  …"
        for action, start, stop, new_start, new_stop in hunk:
            yield from (f"{' ' if action == 'equal' else '-'} {line}" for line in before[start:stop])
            if action != "equal":
                yield from (f"+ {line}" for line in after[new_start:new_stop])
