"""The eager model, which is the reference for every other stage. Its own faults are crashes and timeouts."""

from __future__ import annotations

from ...engines.run_kind import EAGER
from ..experiments import Experiments
from .deployment_stage import DeploymentStage, FaultDiagnosis, StageContext, StageFault


def locate_faulty_statements(context: StageContext, fault: StageFault) -> FaultDiagnosis:
    """Locate the fault in the recorded statements, and find its cause and repairs."""
    experiments = Experiments(context.scheduler, fault.comparison)
    faults = experiments.locate_faults()
    return FaultDiagnosis([each.finding for each in faults], [], experiments.step_list.steps, fault.comparison, faults)


STAGE = DeploymentStage(EAGER, title="the eager model", previous=None, locate_fault=locate_faulty_statements)
