"""The verdict and the findings as HTML without scripts, for reopened notebooks, nbconvert and GitHub."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from html import escape

from ..core.report import wording
from ..core.report.graph import Graph
from ..core.report.model import Finding, Report
from .palette import VERDICT_COLOURS
from .payload import ViewData


def render_snapshot(view_data: ViewData, css_class: str = "") -> str:
    """Return a `<div>` of class `css_class` with the verdict and the findings, or with a graph's `repr`."""
    if isinstance(view_data, Graph):
        return f'<div class="{css_class}">{escape(repr(view_data))}</div>'
    findings = "".join(_render_finding(view_data, finding) for finding in view_data.findings)
    results = "".join(f"<p>{escape(sentence)}</p>" for sentence in wording.list_results(view_data))
    colour = VERDICT_COLOURS[view_data.verdict]["light"]
    notes = "".join(f"<li>{_render_text(note)}</li>" for note in view_data.notes)
    return (
        f'<div class="{css_class}" style="border-left: 4px solid {colour}; padding: 2px 12px">'
        f"<p><b>{view_data.verdict}</b>: <code>{escape(view_data.target)}</code> ({escape(view_data.engine)})</p>"
        f"<p>{_render_text(view_data.summary)}</p>{results}{findings}{f'<ul>{notes}</ul>' if notes else ''}</div>"
    )


def render_report_table(reports: Sequence[Report]) -> str:
    """Return a table with the index, the verdict, the checked calls and the first finding of each of `reports`."""
    if not reports:
        return "<p>There is no report: no converted function was called, and no model was saved.</p>"

    def render_row(tag: str, cells: Iterable[object]) -> str:
        return f"""<tr>{"".join(f'<{tag} style="text-align: left">{cell}</{tag}>' for cell in cells)}</tr>"""

    def list_cells(index: int, report: Report) -> Iterator[object]:
        yield index
        yield f'<b style="color: {VERDICT_COLOURS[report.verdict]["light"]}">{report.verdict}</b>'
        yield f"<code>{escape(report.target)}</code>"
        yield escape(report.mode)
        yield f"{len(report.checked_calls):,} of {report.call_count:,}" if report.call_count else ""
        yield "".join(escape(f"{_format_location(report, first)} ({first.cause})") for first in report.findings[:1])

    header = render_row("th", ("", "Verdict", "Target", "Mode", "Calls checked", "First finding"))
    rows = "".join(render_row("td", list_cells(index, report)) for index, report in enumerate(reports))
    return f"<table><thead>{header}</thead><tbody>{rows}</tbody></table>"


def _format_location(report: Report, finding: Finding) -> str:
    source = report.sources.get(finding.file)
    return f"{source.label if source else finding.file}, line {finding.line}"


def _render_finding(report: Report, finding: Finding) -> str:
    location, evidence = _format_location(report, finding), wording.describe_evidence(finding)
    includes_patch = wording.is_last_with_patch(report, finding)
    code = report.get_source_line(finding.file, finding.line)
    return (
        f"<p><b>{escape(location)}</b> ({escape(finding.cause)})</p>"
        + (f"<pre>{escape(code)}</pre>" if code else "")
        + f"<p>{_render_text(finding.message)}</p>"
        + (f"<p><b>Evidence:</b> {evidence}</p>" if evidence else "")
        + (f"<p><b>Fix:</b> {_render_text(finding.fix)}</p>" if finding.fix else "")
        + (f"<pre>{escape(finding.patch)}</pre>" if finding.patch and includes_patch else "")
    )


def _render_text(text: str) -> str:
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text))
