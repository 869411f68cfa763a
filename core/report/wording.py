"""The phrases for a report's fields that the text, the snapshot and the interactive view share."""

from __future__ import annotations

from .model import CheckedCall, Evidence, Finding, Report, StageResult

EVIDENCE_LABELS: dict[Evidence, str] = {
    "experiment": "proved by experiment",
    "recording": "seen in the recording",
    "syntax": "suggested by syntax only",
    "none": "no evidence for a cause",
}
_CONVERTER_NAMES = {"paddle": "Paddle's converter", "dy2lab": "dy2lab's converter"}
_MAX_LISTED_CALLS = 12


def describe_evidence(finding: Finding) -> str:
    """Return the strength of the evidence for `finding`, or "" if its archive does not record that."""
    return EVIDENCE_LABELS[finding.evidence] if finding.evidence else ""


def describe_patch(report: Report, finding: Finding) -> str:
    """Return what the verification of the patch of `finding` showed, as a sentence without a full stop."""
    has_other_patches = any(other.patch not in (None, finding.patch) for other in report.findings)
    scope = " together with the other patches" if has_other_patches else ""
    result = "removes this fault; others remain" if finding.has_partial_patch else 'gives "match"'
    sharing_findings = (other for other in report.findings if other.patch == finding.patch)
    has_placeholder = any(other.has_placeholder for other in sharing_findings)
    advice = ", but choose the value of its placeholder" if has_placeholder else ""
    return f"This patch was run{scope}, and {result}{advice}"


def describe_stage(report: Report, stage: StageResult) -> str:
    """Return the result of `stage`, and whether it is the first of `report` that differs."""
    suffix = ", the first that differs" if stage is report.first_differing_stage else ""
    return f"{stage.verdict or 'not run'}{suffix}"


def describe_converter(report: Report) -> str:
    """Return a sentence that names the converter of an export, or "" if `report` is not of an export."""
    if not report.converter:
        return ""
    name = _CONVERTER_NAMES.get(report.converter, report.converter)
    return f"Exported with {name}." if report.files else f"Converted with {name}. No file was written."


def describe_checked_calls(report: Report) -> str:
    """Return a sentence that lists the checked calls by verdict, counted from 1, or "" if there are none."""
    if not report.checked_calls:
        return ""
    verdicts = dict.fromkeys(call.verdict for call in report.checked_calls)
    groups = (
        f"{verdict} in {_list_calls([call for call in report.checked_calls if call.verdict == verdict])}"
        for verdict in verdicts
    )
    return f"Checked {len(report.checked_calls):,} of {report.call_count:,} calls: {'; '.join(groups)}."


def _list_calls(calls: list[CheckedCall]) -> str:
    numbers = [str(call.index + 1) for call in calls]
    if len(numbers) > _MAX_LISTED_CALLS:
        numbers[_MAX_LISTED_CALLS - 2 : -1] = ["…"]
    return f"call{'s' * (len(calls) > 1)} {', '.join(numbers)}"


def list_results(report: Report) -> list[str]:
    """Return a sentence for each of the stages, the checked calls and the export that `report` has."""
    stages = " → ".join(f"{stage.name} ({describe_stage(report, stage)})" for stage in report.stages)
    files = f" Wrote {', '.join(report.files)}." if report.files else ""
    sentences = (stages and f"Stages: {stages}.", describe_checked_calls(report), describe_converter(report) + files)
    return [sentence.strip() for sentence in sentences if sentence]


def is_last_with_patch(report: Report, finding: Finding) -> bool:
    """Return whether `finding` is the last one with its patch. The findings of one file share a patch."""
    sharing_findings = [other for other in report.findings if other.patch == finding.patch]
    return bool(finding.patch) and sharing_findings[-1] is finding
