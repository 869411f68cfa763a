"""The record that defines a deployment stage, and the types that its functions take and return."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ...analysis.run_comparison import RunComparison
from ...diagnosis.located_fault import LocatedFault
from ...diagnosis.stages.saved_files import SavedFiles
from ...engines.run_kind import RunKind
from ...report.model import EagerCall, Finding, StageResult, Step, Verdict
from ..scheduler import RunScheduler


class StageContext(NamedTuple):
    """The state of one `debug` call that the stages share."""

    scheduler: RunScheduler
    saved_files: SavedFiles | None  # the files given as `exported`


class StageFault(NamedTuple):
    """The runs that show which stage has the fault."""

    comparison: RunComparison  # of that stage; it has a mismatch or a failure
    reference: RunComparison  # the closest one that matches: of the previous stage, or from `correct_options`


@dataclass
class FaultDiagnosis:
    """The result of `locate_fault`. By default, the report shows the steps and the programs of the last stage."""

    findings: list[Finding]
    notes: list[str] = field(default_factory=list)
    steps: list[Step] | None = None  # if None, each finding refers to the first output with a mismatch
    comparison: RunComparison | None = None  # the source of the report's programs and conversions
    faults: Sequence[LocatedFault] = ()  # `findings` with their repairs, if the rules of conversion located them


@dataclass
class Conclusion:
    """The content of a report. `annotate` may extend the findings and the notes, and reword the summary."""

    verdict: Verdict
    summary: str
    findings: list[Finding]
    notes: list[str]
    steps: list[Step]
    comparison: RunComparison  # the source of the programs and the conversions
    stages: tuple[StageResult, ...] = ()
    eager_calls: tuple[EagerCall, ...] = ()


@dataclass(frozen=True)
class DeploymentStage:
    """One form that a model has between its eager code and its deployment."""

    run_kind: RunKind  # the part that a worker receives: the name, `load_model`, and the phrase for messages
    title: str  # completes "The first stage that differs is ..."
    previous: DeploymentStage | None  # None for the eager model
    # Called for the first stage that differs.
    locate_fault: Callable[[StageContext, StageFault], FaultDiagnosis]
    # Called for the last stage, with its comparison, unless the eager run failed.
    annotate: Callable[[StageContext, RunComparison, Conclusion], None] | None = None
    # Called if this stage differs, before the previous one is run. It may repeat the run with corrected options.
    correct_options: Callable[[StageContext, RunComparison], RunComparison] | None = None
    requires_paddle: bool = False
    requires_worker: bool = False  # a run can abort its process
    hides_state: bool = False  # its buffers cannot be read, so those of the previous stage are compared
