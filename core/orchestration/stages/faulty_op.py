"""The diagnosis of a stage whose fault is one op of the saved program."""

from __future__ import annotations

from dataclasses import replace

from ...diagnosis.stages.op_bisection import FaultyOp
from ...report.model import Finding
from ..experiments import Experiments
from .deployment_stage import FaultDiagnosis, StageContext, StageFault


def build_op_diagnosis(
    context: StageContext, fault: StageFault, finding: Finding, faulty_op: FaultyOp | None
) -> FaultDiagnosis:
    """Return the diagnosis for `finding`. The values of `faulty_op` become a step, after those of its line."""
    run, diagnosis = fault.comparison.unprobed, FaultDiagnosis([finding])
    run.programs = run.programs or fault.reference.unprobed.programs  # a crashed run has none
    if not (faulty_op and (op_step := faulty_op.step)):
        return diagnosis
    steps = list(Experiments(context.scheduler, fault.comparison).step_list.steps)
    call_steps = [step for step in steps if step.call == op_step.call]
    line_steps = [step for step in call_steps if (step.file, step.line) == (op_step.file, op_step.line)]
    position = (line_steps or call_steps)[0].index + bool(line_steps) if call_steps else len(steps)
    steps.insert(position, op_step)
    diagnosis.steps = [replace(step, index=index) for index, step in enumerate(steps)]
    diagnosis.findings = [replace(finding, step=position)]
    return diagnosis
