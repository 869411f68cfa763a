"""The options of a job that saves the model and loads it again."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from ..base.span import Span

# The source of the input spec: the argument `input_spec`, the target's `to_static` call, or the inputs.
# With "none" it is also from the inputs, but `jit.save` gets no spec, as in the user's own call.
SpecSource = Literal["argument", "decorator", "derived", "none"]


@dataclass(frozen=True)
class ExportOptions:
    """How the model is saved and loaded if `RunKind.is_exported`."""

    # Arguments of `jit.save`:
    output_spec: tuple[int, ...] | None = None
    input_names: tuple[str, ...] | None = None  # `input_names_after_prune`
    skip_prune_program: bool = False
    # The rest of that call:
    spec_source: SpecSource = "derived"
    keeps_train_mode: bool = False  # save the layers in the mode that they have, instead of eval mode
    drops_unused_inputs: bool = False  # instead of raising, as `jit.save` does
    keeps_signature: bool = False  # convert anew, and save every tensor input and output, as `export_model` does
    uses_own_converter: bool = False  # save with dy2lab's converter instead of `jit.save`
    further_keywords: tuple[tuple[str, object], ...] = ()  # of `jit.save`, such as `with_hook`
    # An existing export:
    files: str | None = None  # the path of a program file to load, instead of saving the model
    input_paths: tuple[str, ...] = ()  # the argument for each of its inputs, such as `batch['image']`
    output_paths: tuple[str, ...] | None = None  # the result for each of its outputs, if an earlier job saved it
    state_keys: tuple[tuple[str, str], ...] = ()  # the name and the `state_dict` key of each of its parameters
    onnx_file: str | None = None  # the path of an ONNX file that the ONNX stage runs, instead of a new conversion
    # Fault localization:
    onnx_outputs: tuple[str, ...] = ()  # the values of `onnx_file` to return, instead of its outputs
    onnx_opset: int = 17  # of a new conversion
    copy_prefix: str | None = None  # a path prefix that receives a copy of the files
    returns_flat_outputs: bool = False  # return the outputs as a flat list
    deleted_passes: tuple[str, ...] = ()
    uses_onednn: bool = True
    uses_handles: bool = True  # if False, the predictor's `run` receives and returns tensors
    skipped_config_calls: tuple[tuple[str, Span], ...] = ()  # calls of `configure_predictor` that have no effect
    pass_log_path: str | None = None  # a file that receives the program before and after each predictor pass

    def select_save_options(self) -> ExportOptions:
        """Return only the options that affect the saved files, and not how they are run."""
        return ExportOptions(
            self.output_spec,
            self.input_names,
            self.skip_prune_program,
            self.spec_source,
            self.keeps_train_mode,
            self.drops_unused_inputs,
            self.keeps_signature,
            self.uses_own_converter,
            self.further_keywords,
        )
