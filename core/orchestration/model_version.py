"""The source of a model with patches and substitutions, and the mapping of its lines to the user's."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ..base.span import Span
from ..diagnosis.patches.selection import apply_repairs
from ..diagnosis.patches.splice import Repair
from ..diagnosis.patches.substitution import Substitution
from ..isolation.edits import AttributeAssignment, SourceEdit
from ..report.sources import Sources
from ..source.line_matching import LineMap, merge_texts
from ..source.statements import SourceIndex


class EditedSources(Sources):
    """The sources `base` with `texts` in place of some files. Locations in messages have the lines of `base`."""

    def __init__(self, base: Sources, texts: Mapping[str, str]) -> None:
        super().__init__()
        self._base, self._texts = base, texts
        self._line_maps = {file: LineMap(base[file].text, text) for file, text in texts.items()}

    def __missing__(self, file: str) -> SourceIndex:
        return self.setdefault(file, SourceIndex(file, self._texts[file]) if file in self._texts else self._base[file])

    def get_base_span(self, span: Span) -> Span:
        """Return the location in `base` of `span`."""
        line_map = self._line_maps.get(span.file)
        return Span(span.file, line_map.get_old_line(span.line)) if line_map else span

    def is_changed(self, span: Span) -> bool:
        """Return whether the line `span` is not in `base`."""
        return span.file in self._line_maps and self._line_maps[span.file].is_changed(span.line)

    def format_location(self, span: Span, current_file: str = "") -> str:
        return self._base.format_location(self.get_base_span(span), current_file)


@dataclass(frozen=True, eq=False)
class ModelVersion:
    """The user's model after some steps of the fault search."""

    user_sources: Sources
    patched_texts: Mapping[str, str] = field(default_factory=dict)  # by file; what the user is offered
    texts: Mapping[str, str] = field(default_factory=dict)  # `patched_texts` with the substitutions; what is converted
    repairs: tuple[Repair, ...] = ()
    values: Mapping[str, Mapping[str, tuple[Any, ...]]] = field(default_factory=dict)  # of the substitutions, by file

    @cached_property
    def sources(self) -> EditedSources:
        """The sources with `texts`."""
        return EditedSources(self.user_sources, self.texts)

    @property
    def has_substitutions(self) -> bool:
        """Whether a statement was replaced by its eager values."""
        return bool(self.values)

    def add_repairs(self, repairs: Sequence[Repair]) -> ModelVersion | None:
        """Return this version with `repairs`, or None if they change nothing or overlap a substitution."""
        texts, patched_texts = apply_repairs(repairs, self.sources), dict(self.patched_texts)
        for file, text in texts.items():
            unsubstituted = patched_texts.get(file, self.user_sources[file].text)
            merged = merge_texts(self.sources[file].text, unsubstituted, text) if file in self.values else text
            if merged is None:
                return None
            patched_texts[file] = merged
        if not texts:
            return None
        return replace(
            self, patched_texts=patched_texts, texts={**self.texts, **texts}, repairs=(*self.repairs, *repairs)
        )

    def add_substitutions(self, substitutions: Sequence[Substitution]) -> ModelVersion | None:
        """Return this version with `substitutions`, or None if they change nothing."""
        texts = apply_repairs([each.repair for each in substitutions], self.sources, adds_import=False)
        values = dict(self.values)
        for repair, new_values, _ in substitutions:
            values[repair.file] = {**values.get(repair.file, {}), **new_values}
        return replace(self, texts={**self.texts, **texts}, values=values) if texts else None

    def patches_function(self, span: Span) -> bool:
        """Return whether the patch changes the function that contains the user's line `span`."""
        index = self.user_sources[span.file]
        lines = LineMap(index.text, self.patched_texts.get(span.file, index.text)).list_changed_old_lines()
        ranges = (range(start, (index.nodes[start][0].end_lineno or 0) + 1) for start in index.functions)
        return any(
            span.line in function_lines and line in function_lines for function_lines in ranges for line in lines
        )

    def build_edits(self, *, includes_substitutions: bool = True) -> tuple[SourceEdit, ...]:
        """Return one edit for each changed file."""
        return tuple(
            SourceEdit(
                file,
                self.user_sources[file].text,
                text,
                self._list_attributes(file),
                tuple(self.values.get(file, {}).items()) if includes_substitutions else (),
            )
            for file, text in (self.texts if includes_substitutions else self.patched_texts).items()
        )

    def _list_attributes(self, file: str) -> tuple[AttributeAssignment, ...]:
        attributes = (attribute for repair in self.repairs if repair.file == file for attribute in repair.attributes)
        return tuple(dict.fromkeys(attributes))
