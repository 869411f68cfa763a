"""The causes that a finding can have. docs/causes/README.md describes each one."""

from enum import Enum, unique


@unique
class Cause(str, Enum):
    """The cause of a finding. A member compares, hashes, prints and serializes as its string value."""

    # Conversion faults
    FROZEN_VALUE = "frozen-value"
    MODE_SWITCH = "mode-switch"
    HOST_READ = "host-read"
    DYNAMIC_DIM = "dynamic-dim"
    ALIASING = "aliasing"
    CONTAINER = "container"
    BRANCH_MISMATCH = "branch-mismatch"
    TYPE_TEST = "type-test"
    SPEC_MISMATCH = "spec-mismatch"
    DTYPE = "dtype"
    LAYER_STATE = "layer-state"
    UNSUPPORTED_SYNTAX = "unsupported-syntax"
    UNSUPPORTED_API = "unsupported-api"
    RESULT_TYPE = "result-type"
    GRADIENT = "gradient"
    FILE_PATH = "file-path"

    # Any mode
    NEAR_TIE = "near-tie"
    CRASH = "crash"
    HANG = "hang"
    REFERENCE = "reference"
    UNKNOWN = "unknown"

    # SOT
    GRAPH_BREAK = "graph-break"
    FALLBACK = "fallback"
    RECOMPILE = "recompile"

    # Export and the predictor
    WEIGHTS = "weights"
    PROGRAM_MISMATCH = "program-mismatch"
    EXPORT = "export"
    PREDICTOR_PASS = "predictor-pass"
    PREDICTOR = "predictor"
    ONNX = "onnx"

    # `enum.StrEnum` requires Python 3.11, and its `repr` differs from that of the string.
    def __str__(self) -> str:
        return self.value

    def __repr__(self) -> str:
        return repr(self.value)
