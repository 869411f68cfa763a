"""Matches the lines of two versions of a source text."""

from __future__ import annotations

import difflib
from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple


class LineChange(NamedTuple):
    """The replacement of the old lines from `start` to `end` with the new ones from `new_start` to `new_end`."""

    start: int
    end: int
    new_start: int
    new_end: int


def find_line_changes(old_lines: Sequence[str], new_lines: Sequence[str]) -> list[LineChange]:
    """Return the changes from `old_lines` to `new_lines`, in order. Indices count from 0."""
    max_count = min(len(old_lines), len(new_lines))
    # `SequenceMatcher` can take quadratic time, so it gets only the lines between the first and the last change.
    prefix = next((index for index in range(max_count) if old_lines[index] != new_lines[index]), max_count)
    max_count -= prefix
    suffix = next((index for index in range(max_count) if old_lines[~index] != new_lines[~index]), max_count)
    matcher = difflib.SequenceMatcher(
        None, old_lines[prefix : len(old_lines) - suffix], new_lines[prefix : len(new_lines) - suffix]
    )
    return [
        LineChange(*(prefix + index for index in indices))
        for action, *indices in matcher.get_opcodes()
        if action != "equal"
    ]


class LineMap:
    """Maps the line numbers of the text `after` to those of `before`. Indentation is ignored."""

    def __init__(self, before: str, after: str) -> None:
        old_lines, new_lines = ([line.strip() for line in text.split("\n")] for text in (before, after))
        self._changes = find_line_changes(old_lines, new_lines)

    def _find_change(self, line: int) -> LineChange:
        """Return the last change that starts at or before `line` of `after`."""
        index = bisect_right(self._changes, line - 1, key=lambda change: change.new_start)
        return self._changes[index - 1] if index else LineChange(0, 0, 0, 0)

    def is_changed(self, line: int) -> bool:
        """Return whether `line` of `after` was added or rewritten."""
        return line <= self._find_change(line).new_end

    def list_changed_old_lines(self) -> list[int]:
        """Return the line of `before` at which each change starts."""
        return [change.start + 1 for change in self._changes]

    def get_old_line(self, line: int) -> int:
        """Return the number in `before` of `line` of `after`. A changed line maps to the start of its change."""
        change = self._find_change(line)
        return change.start + 1 if line <= change.new_end else line - change.new_end + change.end


def merge_texts(base: str, first: str, second: str) -> str | None:
    """Return `base` with the changes of both `first` and `second`, or None if two of them overlap."""
    lines = base.split("\n")
    replacements = [
        (change.start, change.end, new_lines[change.new_start : change.new_end])
        for new_lines in (first.split("\n"), second.split("\n"))
        for change in find_line_changes(lines, new_lines)
    ]
    next_start = len(lines)
    for start, end, new_lines in sorted(replacements, reverse=True):
        if end > next_start:
            return None
        lines[start:end], next_start = new_lines, start
    return "\n".join(lines)
