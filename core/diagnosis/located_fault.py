"""A fault after localization, with the repairs that have not been verified yet."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..analysis.alignment import TimelineNode
from ..report.model import Finding
from .patches.splice import Repair


class Hypothesis(NamedTuple):
    """A possible cause of a fault. A repair that passes verification establishes it."""

    finding: Finding  # reported, with the patch, if one of `repairs` passes
    repairs: Sequence[Repair]  # verified in this order


class LocatedFault(NamedTuple):
    """One faulty line, and the hypotheses about its cause."""

    finding: Finding  # reported if no repair passes
    hypotheses: Sequence[Hypothesis] = ()  # best evidence first
    node: TimelineNode | None = None  # of the root cause; None if the fault was not located in a recorded statement
