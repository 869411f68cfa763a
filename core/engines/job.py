"""The description of one run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from ..base.span import Span
from ..isolation.debug_target import Call
from ..isolation.edits import SourceEdit
from ..recording.store import DEFAULT_BUDGET_BYTES
from ..recording.truncation import Truncation
from ..source.statements import AttributeChain
from .export_options import ExportOptions
from .randomness import RandomState
from .run_kind import RunKind


@dataclass(frozen=True)
class Job:
    """The run kind, the calls and the recording options of one run. It is pickled for a worker."""

    run_kind: RunKind
    calls: tuple[Call, ...]
    random_state: RandomState
    model_packages: frozenset[str] = frozenset()
    records_statements: bool = False
    records_programs: bool = False  # also record conversions and programs
    grad: bool = False
    perturbation_ulps: int = 0  # a relative change of the inputs and the loss, to measure rounding errors
    records_gradients: bool = False  # also record the gradients of intermediate values
    records_operands: bool = False  # also record the parameters and inputs of the last call's program
    device: str | None = None  # for the built-in engine; None keeps the device of each tensor
    use_spec: bool = True
    convert_per_call: bool = False  # convert again before every call
    skip_errors: bool = False  # continue after a call that raises
    truncation: Truncation | None = None  # with `records_statements`: stop tracing early, and add no probes
    edits: tuple[SourceEdit, ...] = ()
    eager_mutations: Mapping[Span, set[AttributeChain]] = field(default_factory=dict)
    budget: int = DEFAULT_BUDGET_BYTES
    known_keys: frozenset[str] = frozenset()  # values that need not be written again
    requested_keys: frozenset[str] = frozenset()  # values that are written even if they exceed the budget
    shares_values: bool = False  # with a concurrent run; only one of them writes each large value
    uses_eval_mode: bool = False  # put the layers in eval mode first
    export: ExportOptions = ExportOptions()

    @property
    def converts_target(self) -> bool:
        """Whether every call converts the target itself, and not only the functions that the user has wrapped."""
        return all(call.converts_target for call in self.calls)

    @property
    def switches_to_eval_mode(self) -> bool:
        """Whether the runner calls `eval()` first. With `keeps_train_mode`, `jit.save` gets the user's mode."""
        return self.uses_eval_mode and not (self.run_kind.is_exported and self.export.keeps_train_mode)
