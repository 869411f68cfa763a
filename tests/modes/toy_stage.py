"""A complete deployment stage in one file: a runtime that executes saved files with NumPy, and has a faulty `exp`."""

from functools import partial
from pathlib import Path

import dy2lab
from dy2lab.core.base.causes import Cause
from dy2lab.core.diagnosis.stages.op_bisection import find_first_faulty_op
from dy2lab.core.diagnosis.stages.symptom import build_finding
from dy2lab.core.engines.run_kind import Execution, RunKind, load_exported_model
from dy2lab.core.orchestration.stages import saved
from dy2lab.core.orchestration.stages.deployment_stage import DeploymentStage, FaultDiagnosis


def open_files(prefix, options):
    program_file = Path(f"{prefix}.json")  # the job's own copy
    program_file.write_text(program_file.read_text().replace('"1.exp"', '"1.expm1"'))
    return lambda arrays: dy2lab.replay(prefix, *arrays).outputs


def locate_fault(context, fault):
    op = find_first_faulty_op(context.scheduler, fault.comparison).op
    return FaultDiagnosis([build_finding(fault.comparison, op.span, Cause.UNKNOWN, f"`{op.kind}` differs.")])


STAGE = DeploymentStage(
    RunKind("toy", Execution.EXPORTED, "in the toy runtime", partial(load_exported_model, open_files=open_files)),
    title="the toy runtime",
    previous=saved.STAGE,
    locate_fault=locate_fault,
    annotate=saved.annotate_export,
    requires_paddle=True,
    hides_state=True,
)
