"""The messages to and from the child process that checks a case."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..core.base.text_format import escape_control_characters
from .cases import Case


@dataclass(frozen=True)
class CheckRequest:
    """A case to check, with its option overrides and output paths."""

    case: Case
    mode: str | None = None  # `mode` and `timeout` override the case's arguments
    timeout: float | None = None
    html_path: Path | None = None
    archive_path: Path | None = None
    includes_values: bool = True
    writes_html_on_match: bool = True
    export_prefix: str | None = None  # if set, the case goes to `export_model` instead of `debug`
    converter: str | None = None


@dataclass(frozen=True)
class CheckResult:
    """The report of a case as text and as a summary, or the error that prevented it."""

    case: Case
    text: str = ""  # str(report)
    summary: dict[str, Any] = field(default_factory=dict)  # report.to_dict(); empty if there is no report
    error: str = ""  # one sentence on why there is no report, or why it could not be written
    duration_seconds: float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "error", escape_control_characters(self.error))

    @property
    def verdict(self) -> str:
        """The verdict of the report, or "error"."""
        return "error" if self.error else self.summary["verdict"]

    @property
    def findings(self) -> list[dict[str, Any]]:
        """The findings, as in `Report.to_dict`."""
        return self.summary.get("findings", [])

    @property
    def exit_status(self) -> int:
        """0 for "match", 2 for an error, and 1 for any other verdict."""
        return {"match": 0, "error": 2}.get(self.verdict, 1)
