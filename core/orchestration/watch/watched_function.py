"""The checks of one wrapped function, and the report that covers them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from ...base.errors import Dy2labError
from ...base.text_format import format_list
from ...report.model import CheckedCall, Finding, Report, Steps
from .check import CheckResult
from .schedule import CheckSchedule

_MAX_FOLLOW_UP_COUNT = 4  # of checks after a fault, each for another guard


class WatchedFunction:
    """Collects the results of one function. It references neither the function nor its model."""

    def __init__(self, name: str, engine: str, mode: str) -> None:
        self._name, self._engine, self._mode = name, engine, mode
        self.schedule = CheckSchedule()
        self.call_count = 0
        self.has_run_program = self.has_analyzed_state = False
        self.rounding_errors: dict[str, float] = {}
        self.stale_names: frozenset[str] = frozenset()  # of the guards that a finding reports
        self._checked_calls: list[CheckedCall] = []
        self._match: tuple[int, CheckResult] | None = None  # the latest one, with gradients if any had them
        self._faults: list[tuple[int, Report]] = []
        self._followed_names: set[str] = set()
        self._follow_up_count = 0
        self._notes: dict[str, str] = {}  # by reason, since each may recur
        self._has_unchecked_call = False

    def is_check_useful(self, changed_names: frozenset[str]) -> bool:
        """Return whether to check a call in which the guards `changed_names` changed.

        After a fault, only another guard can show a new one. Once the result is False, no later result changes it.
        """
        if not self._faults:
            return True
        has_new_name = bool(changed_names - self.stale_names - self._followed_names)
        return has_new_name and bool(self.stale_names) and self._follow_up_count < _MAX_FOLLOW_UP_COUNT

    def admit_check(self, changed_names: frozenset[str]) -> bool:
        """Return `is_check_useful`, and count the check. Every earlier check must have its result."""
        is_useful = self.is_check_useful(changed_names)
        if is_useful and self._faults:
            self._followed_names |= changed_names
            self._follow_up_count += 1
        return is_useful

    def add_result(self, index: int, reason: str, result: CheckResult) -> None:
        """Record the `result` of the check of call `index`."""
        self._checked_calls.append(CheckedCall(index, reason, result.report.verdict, result.error))
        self.rounding_errors.update(result.rounding_errors)
        self.stale_names |= result.stale_names
        if result.report.verdict != "match":
            self._faults.append((index, result.report))
        elif self._match is None or result.has_gradients or not self._match[1].has_gradients:
            self._match = index, result

    def add_skipped_check(self, index: int, reason: str | None, explanation: str, *, is_expected: bool) -> None:
        """Record why call `index` was not compared. Unless that `is_expected`, the verdict cannot be "match"."""
        if reason:
            self._checked_calls.append(CheckedCall(index, reason, "not-compared", None))
        self._notes.setdefault(explanation.partition("\n")[0], f"Call {index + 1:,} was not compared. {explanation}")
        self._has_unchecked_call |= not is_expected

    def build_report(self) -> Report:
        """Return the report of all checks so far."""
        if self._faults:
            report = self._build_fault_report()
        elif self._match:
            report = self._build_match_report(*self._match)
        else:
            summary = f"No call of `{self._name}` could be compared with the eager function."
            report = Report("not-compared", self._name, self._engine, self._mode, summary, (), (), Steps(), (), (), {})
        return replace(
            report,
            mode=self._mode,
            notes=(*report.notes, *self._notes.values()),
            stages=(),
            checked_calls=tuple(sorted(self._checked_calls, key=lambda checked_call: checked_call.index)),
            call_count=self.call_count,
        )

    def _build_match_report(self, index: int, result: CheckResult) -> Report:
        compared = "output, buffer and gradient" if result.has_gradients else "output and buffer"
        summary = f"Every {compared} of `{self._name}` agrees with the eager function in the calls that were checked."
        notes = [f"The steps are the results of call {index + 1:,}."]
        if changes := self.schedule.unchecked_changes:
            names = format_list([f"`{name}`" for name in changes], 2)
            notes.append(
                f"{names} kept changing with no effect on the checked calls, "
                f"so {max(changes.values()):,} calls with new values were not checked."
            )
        if not self.has_run_program:
            notes.append(f"SOT ran all of `{self._name}` eagerly. It does not compile a graph of only a few ops.")
        report = _renumber_calls(replace(result.report, summary=summary, notes=(*result.report.notes, *notes)), index)
        if self._has_unchecked_call:
            summary = f"Some calls of `{self._name}` could not be compared. The other checked calls agree."
            return replace(report, verdict="not-compared", summary=summary)
        return report

    def _build_fault_report(self) -> Report:
        (index, report), *later_faults = sorted(self._faults, key=lambda fault: fault[0])
        findings = [_add_call_number(finding, index) for finding in report.findings]
        sources = dict(report.sources)
        for later_index, later_report in later_faults:  # a report has the steps of one call, and one patch for a file
            sources = {**later_report.sources, **sources}
            findings += [
                replace(_add_call_number(finding, later_index), step=None, chain=(), patch=None)
                for finding in later_report.findings
                if finding.fault
            ]
        if any(finding.patch for finding in findings) and later_faults:
            findings = [replace(finding, has_partial_patch=bool(finding.patch)) for finding in findings]
        effect = "fails once converted" if report.verdict == "failed" else "differs from the eager function"
        summary = f"`{self._name}` {effect} on {self._engine}, in call {index + 1:,} of {self.call_count:,}."
        notes = []
        if any(step.call for step in report.steps):
            summary = f"`{self._name}` {effect} on {self._engine}, when call {index + 1:,} is repeated."
            notes.append(f"The steps are those of call {index + 1:,} and of its repeats, from the same arguments.")
        if self.call_count > index + 1:
            notes.append("After this fault, a call was checked only if it could show that another guard is stale.")
        report = replace(
            report, summary=summary, findings=tuple(findings), notes=(*report.notes, *notes), sources=sources
        )
        return _renumber_calls(report, index)


def _add_call_number(finding: Finding, index: int) -> Finding:
    return (
        replace(finding, message=f"Call {index + 1} (index {index}): {finding.message}") if finding.fault else finding
    )


def _renumber_calls(report: Report, first_index: int) -> Report:
    """Return `report`, whose calls are numbered from 0, with `first_index` as the index of its first call."""
    steps = Steps(replace(step, call=first_index + step.call) for step in report.steps)
    return replace(
        report, steps=steps, stepper=report.stepper and partial(_create_stepper, report.stepper, first_index)
    )


def _create_stepper(create: Callable[..., Any], first_index: int, call: int | None = None, **options: Any) -> Any:
    if call is not None and call < first_index:
        raise Dy2labError(f"`call` must be {first_index}, the call that this report shows; got {call}.")
    return create(0 if call is None else call - first_index, **options)
