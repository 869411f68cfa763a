"""Orders the repairs of the located faults as candidate patches, and applies them to the source text."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ...report.model import Finding
from ...source.statements import SourceIndexes
from ..located_fault import LocatedFault
from .guards import guard_splice
from .splice import Repair, add_paddle_import, apply_splices

_MAX_REPAIR_COUNT = 6  # for each fault


class PatchCandidate(NamedTuple):
    """One repair for each of some faults."""

    repairs: tuple[Repair, ...]
    findings: Mapping[int, Finding]  # what the repairs would establish, by the index of the fault

    def add_guards(self, sources: SourceIndexes) -> PatchCandidate:
        """Return this candidate with its edits restricted to conversion."""
        return self._replace(repairs=tuple(_guard_repair(repair, sources) for repair in self.repairs))


def generate_candidates(faults: Sequence[LocatedFault]) -> Iterator[PatchCandidate]:
    """Yield each repair alone. The second candidate has the first repair of every fault, which saves runs."""
    candidates_by_fault = [
        list(_list_candidates(index, fault))[:_MAX_REPAIR_COUNT] for index, fault in enumerate(faults)
    ]
    single_candidates = [candidate for candidates in candidates_by_fault for candidate in candidates]
    first_candidates = [candidates[0] for candidates in candidates_by_fault if candidates]
    yield from single_candidates[:1]
    if len(first_candidates) > 1:
        yield PatchCandidate(
            tuple(candidate.repairs[0] for candidate in first_candidates),
            {index: finding for candidate in first_candidates for index, finding in candidate.findings.items()},
        )
    yield from single_candidates[1:]


def _list_candidates(index: int, fault: LocatedFault) -> Iterator[PatchCandidate]:
    visited = set()
    for finding, repairs in fault.hypotheses:
        for repair in repairs:
            # A finding holds the diff of its own file, so the diff of any other file would be lost.
            if repair.file == finding.file and repair not in visited:
                visited.add(repair)
                yield PatchCandidate((repair,), {index: finding})


def _guard_repair(repair: Repair, sources: SourceIndexes) -> Repair:
    if repair.changes_draws or repair.attributes:  # both sides must use the same generator, and the same buffer
        return repair
    if repair.static_splices:  # it has its guard already
        return repair
    text = sources[repair.file].text
    return repair._replace(splices=tuple(guard_splice(text, splice) for splice in repair.splices))


def apply_repairs(repairs: Sequence[Repair], sources: SourceIndexes, *, adds_import: bool = True) -> dict[str, str]:
    """Return the new text of each file that `repairs` change. The result is empty if a text is not valid Python."""
    texts = {}
    for file in dict.fromkeys(repair.file for repair in repairs):
        before = sources[file].text
        after = apply_splices(
            before, (splice for repair in repairs if repair.file == file for splice in repair.splices)
        )
        try:
            ast.parse(after)
        except SyntaxError:
            return {}
        if adds_import and after.count("paddle.") > before.count("paddle."):
            after = add_paddle_import(after, file)
        if after != before:
            texts[file] = after
    return texts
