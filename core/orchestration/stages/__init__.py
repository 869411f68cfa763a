"""The deployment stages. Each has one module, which defines `STAGE`, and one line in `STAGE_MODULES`.

The command line reads `MODES` at start-up, so the modules are imported on first use.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .deployment_stage import DeploymentStage

# The module of the last stage that each `mode` checks.
STAGE_MODULES = {
    "ast": ".converted",
    "sot": ".sot",
    "export": ".saved",
    "predictor": ".predictor",
    "onnx": ".onnx",
}
MODES = STAGE_MODULES.keys()


def get_stage(mode: str) -> DeploymentStage:
    """Return the last stage that `mode` checks."""
    return import_module(STAGE_MODULES[mode], __name__).STAGE
