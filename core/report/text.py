"""Formats a report as terminal text, and as a JSON summary."""

from __future__ import annotations

import dataclasses
import hashlib
import os
import textwrap
from collections import Counter
from typing import Any

from ..base.text_format import escape_control_characters
from .model import Finding, Report, summarize_step
from .wording import describe_evidence, describe_patch, is_last_with_patch, list_results

_LINE_WIDTH = 100
_MAX_LISTED_STEPS = 1000


def _wrap_text(text: str, initial_indent: str = "  ", subsequent_indent: str = "  ") -> str:
    options = {"break_long_words": False, "break_on_hyphens": False, "subsequent_indent": subsequent_indent}
    lines = escape_control_characters(text.replace("\r\n", "\n")).split("\n")
    return "\n".join(
        textwrap.fill(line, _LINE_WIDTH, initial_indent=subsequent_indent if index else initial_indent, **options)
        for index, line in enumerate(lines)
    )


def _format_location(report: Report, file: str, line: int) -> str:
    """Return `path:line`, which terminals make a link, or the label and line of a notebook cell."""
    source = report.sources.get(file)
    if source and source.label != os.path.basename(file):
        return f"{source.label}, line {line}"
    return f"{file.removeprefix(os.getcwd() + os.sep)}:{line}"


def _format_finding(report: Report, finding: Finding) -> str:
    lines = [f"{_format_location(report, finding.file, finding.line)}: {finding.cause}"]
    if code := report.get_source_line(finding.file, finding.line):
        lines.append(f"    {code}")
    lines.append(_wrap_text(finding.message))
    chain = finding.chain if len(finding.chain) > 1 else ()
    if chain or finding.evidence:
        lines.append(f"  Evidence: {describe_evidence(finding)}".rstrip())
    for link in chain:
        location = f"line {link.line}" if link.file == finding.file else _format_location(report, link.file, link.line)
        lines.append(_wrap_text(f"{location}: {link.note}", "    ", "      "))
    if finding.fix:
        lines.append(_wrap_text(f"Fix: {finding.fix}"))
    if finding.patch and is_last_with_patch(report, finding):
        lines.append(f"  {describe_patch(report, finding)}:")
        lines.append(textwrap.indent(finding.patch.replace("\r\n", "\n").rstrip("\n"), "    "))
    return "\n".join(lines)


def format_report(report: Report) -> str:
    """Return the verdict, findings and notes of `report` as wrapped text, with control characters escaped."""
    header_lines = [f"{report.verdict.upper()}: {report.summary}", *list_results(report)]
    parts = ["\n".join(_wrap_text(line, "", "") for line in header_lines)]
    parts += [_format_finding(report, finding) for finding in report.findings]
    if report.notes:
        parts.append("\n".join(_wrap_text(note, "- ") for note in report.notes))
    return escape_control_characters("\n\n".join(parts))


def compute_source_digest(text: str) -> str:
    """Return the SHA-256 of a source text with LF line endings. A missing final newline makes no difference."""
    return hashlib.sha256(text.removesuffix("\n").encode(errors="surrogatepass")).hexdigest()


def _summarize_finding(finding: Finding) -> dict[str, Any]:
    fields = dataclasses.asdict(finding)
    return {**fields, "cause": str(finding.cause), "chain": list(fields["chain"])}


def summarize_report(report: Report) -> dict[str, Any]:
    """Return the content of `Report.to_dict`."""
    mismatches = [step for step in report.steps if step.is_mismatch]
    patched_files = sorted({finding.file for finding in report.findings if finding.patch} & report.sources.keys())
    return {
        **{name: getattr(report, name) for name in ("verdict", "target", "engine", "mode", "summary")},
        "findings": [_summarize_finding(finding) for finding in report.findings],
        "notes": list(report.notes),
        "stages": [dataclasses.asdict(stage) for stage in report.stages],
        "checked_calls": [dataclasses.asdict(call) for call in report.checked_calls],
        "call_count": report.call_count,
        "converter": report.converter,
        "files": list(report.files),
        "step_counts": dict(Counter(step.status for step in report.steps)),
        "differing_steps": [summarize_step(step) for step in mismatches[:_MAX_LISTED_STEPS]],
        "converted": [conversion.name for conversion in report.conversions],
        "ops": sum(len(program.ops) for program in report.programs),
        "source_digests": {file: compute_source_digest(report.sources[file].text) for file in patched_files},
    }
