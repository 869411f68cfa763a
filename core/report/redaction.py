"""Removes from a report or a graph every value that may have come from the data: what `values=False` does.

Names, types, shapes, statuses and relative errors remain.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from ..ir.graph import Block, Op, Program, Value
from ..ir.serialize import UnserializableAttribute
from .graph import Graph
from .model import Finding, Report, Side, Step, Steps

_OMITTED = "…"
_OMITTED_ATTRIBUTE = UnserializableAttribute("omitted")
_MAX_INDEX_DIGITS = 3  # a longer number in a subscript is a dictionary key, such as an identifier
_WORD = re.compile(r"\w+")
_SUBSCRIPT = re.compile(r"""\[(?:(?P<index>\d+)|'(?P<key>\w+)')\]|(?P<attribute>\.\w+)""")
# Messages print values as Python literals, and an engine's own text after a newline or in quotes. A printed string
# may be truncated, so everything after its opening quote is removed.
_TOKEN = re.compile(
    r"""(?P<safe>\bline\ \d+ | \bCell\ \[\d+\] | "(?:bool|u?int\d+|b?float\d+|complex\d+)"
           | \b(?:bool|u?int\d+|b?float\d+|complex\d+)\[[\d?,\ ]*\])
      | (?<=[\w\]])\['(?P<key>\w+)'\]
      | (?P<rest>(?:\n | (?<![\w`])b?['"] | (?<=`)(?!'s\b)['"] | <[A-Za-z_]).*)
      | (?P<number>(?<![\w.])[-+]?(?:\d(?:[\w.]|,(?=\d)|(?<=e)[-+])*(?<!\.) | True\b | False\b))""",
    re.VERBOSE | re.DOTALL,
)


def omit_report_values(report: Report) -> Report:
    """Return `report` without values. Text that its sources contain is not data, so restrict those first."""
    redactor = _Redactor("\n".join(source.text for source in report.sources.values()))
    is_summary_safe = report.verdict != "not-compared"  # that one quotes the engine; the others have only counts
    return replace(
        report,
        summary=report.summary if is_summary_safe else redactor.redact_text(report.summary),
        findings=tuple(map(redactor.redact_finding, report.findings)),
        notes=tuple(map(redactor.redact_text, report.notes)),
        steps=redactor.redact_steps(report.steps),
        programs=tuple(map(redactor.redact_program, report.programs)),
        stepper=None,
        eager_calls=(),
        checked_calls=tuple(replace(call, reason=redactor.redact_text(call.reason)) for call in report.checked_calls),
    )


def omit_graph_values(graph: Graph) -> Graph:
    """Return `graph` without constants and attribute values."""
    redactor = _Redactor("")
    programs = [redactor.redact_program(program) for program in graph.programs]
    return Graph(programs, redactor.redact_steps(graph.steps), graph.findings, graph.sources)


class _Redactor:
    def __init__(self, source_text: str) -> None:
        self._source_text, self._source_words = source_text, set(_WORD.findall(source_text))
        self._redact_name = cache(self._compute_redacted_name)
        self._key_numbers: dict[str, int] = {}

    def redact_text(self, text: str) -> str:
        """Replace each literal in `text`, except in code between backticks that is quoted from the source."""
        parts, position = [], 0
        while token := _TOKEN.search(text, position):
            end = self._find_end_of_quoted_source(text, token.start())
            if end is None and (token["safe"] or token["key"] in self._source_words):
                end = token.end()
            if end is None:
                separator = " " if token[0].startswith("\n") else ""
                replacement = f"[{_OMITTED}]" if token["key"] else separator + _OMITTED
                parts.append(text[position : token.start()] + replacement)
            else:
                parts.append(text[position:end])
            position = token.end() if end is None else end
        redacted = "".join(parts) + text[position:]
        return redacted + "`" if redacted.count("`") % 2 else redacted

    def _find_end_of_quoted_source(self, text: str, index: int) -> int | None:
        """Return the end of the backtick span around `index`, if the span is code that occurs in the source."""
        start, end = text.rfind("`", 0, index), text.find("`", index)
        is_in_span = text.count("`", 0, index) % 2 and end >= 0 and start + 1 < index
        return end + 1 if is_in_span and text[start + 1 : end] in self._source_text else None

    def redact_finding(self, finding: Finding) -> Finding:
        chain = tuple(replace(link, note=self.redact_text(link.note)) for link in finding.chain)
        message, fix = self.redact_text(finding.message), self.redact_text(finding.fix)
        return replace(finding, message=message, fix=fix, chain=chain, detail="")

    def redact_steps(self, steps: Sequence[Step]) -> Steps:
        def redact_side(side: Side | None) -> Side | None:
            return side and replace(side, text="", key=None)

        return Steps(
            replace(
                step,
                name=self._redact_name(step.name),
                note="",
                left=redact_side(step.left),
                right=redact_side(step.right),
            )
            for step in steps
        )

    def _compute_redacted_name(self, name: str) -> str:
        """Replace the subscripts of `name` with a serial number, from the first key that is not in the source on."""
        position = name.find("[")
        while position >= 0 and (part := _SUBSCRIPT.match(name, position)):
            is_index = part["index"] and len(part["index"]) <= _MAX_INDEX_DIGITS
            if not (is_index or part["attribute"] or part["key"] in self._source_words):
                break
            position = part.end()
        if position < 0 or name[position:] in ("", ")"):
            return name
        number = self._key_numbers.setdefault(name[position:], len(self._key_numbers) + 1)
        return f"{name[:position]}[key {number}]{')' * name[:position].count('(')}"

    def redact_program(self, program: Program) -> Program:
        """Any attribute may have been computed from a Python argument, so only dtypes are kept."""
        inputs: dict[Value | None, Value] = {
            value: replace(value, name=value.name if value.name in self._source_words else f"input_{index}")
            for index, value in enumerate(program.body.args)
        }

        def redact_op(op: Op) -> Op:
            attrs = {name: value if name == "dtype" else _OMITTED_ATTRIBUTE for name, value in op.attrs.items()}
            operands = [inputs.get(value, value) for value in op.inputs]
            return replace(op, inputs=operands, attrs=attrs, blocks=list(map(redact_block, op.blocks)))

        def redact_block(block: Block) -> Block:
            args, results = ([inputs.get(value, value) for value in values] for values in (block.args, block.results))
            return Block(args, list(map(redact_op, block.ops)), results)

        return replace(program, body=redact_block(program.body))
