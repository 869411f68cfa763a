"""Checks that Paddle has the private names that the engine uses, and patches them for the duration of a run."""

from __future__ import annotations

import inspect
import math
import pkgutil
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from ...base.errors import Dy2labError
from ...isolation.object_graph import Slot

_DY2STATIC = "paddle.jit.dy2static"
_TRANSLATOR = f"{_DY2STATIC}.program_translator"
_SOT = "paddle.jit.sot"
_SIMULATOR = f"{_SOT}.opcode_translator.executor"

# The required attributes of each module or class. Those of a class include the attributes of its instances.
# tests/debug/test_paddle_hooks.py compares this table with the source of the engine.
REQUIRED_NAMES = {
    "paddle.static": "register_op MetaTensor Scope nn",
    "paddle.static.nn.control_flow": "Assert",
    "paddle": "_C_ops is_compiled_with_cinn is_compiled_with_cuda tensor",
    "paddle.fft": "_resize_fft_input",
    "paddle.tensor": "array_length array_read array_write create_array",
    "paddle.tensor.manipulation": "tensor_array_to_tensor",
    "paddle.static.pir_io": "normalize_pir_program",
    "paddle.pir": (
        "Value create_shaped_type get_current_insertion_point is_fake_value set_insertion_point translate_to_pir"
    ),
    "paddle.pir.core": "_convert_into_value static_op_arg_cast_guard",
    "paddle.base.libpaddle:pir": "build_if_op build_while_op cf_yield",
    "paddle.base.data_feeder": "convert_dtype",
    "paddle.base.dygraph": "guard",
    "paddle.base.dygraph.base": "to_static_mode_guard",
    "paddle.distributed.fleet.recompute": "recompute",
    "paddle.optimizer:Optimizer": "_parameter_list",
    "paddle.nn:Layer": "__call__ __module__ __setattr__ _buffers _forward_post_hooks _forward_pre_hooks",
    "paddle:Tensor": "_is_initialized _is_shared_buffer_with _share_underline_tensor_to",
    "paddle.base.core": "AmpLevel ParallelStrategy Place ProgramDesc globals serialize_pir_program",
    "paddle.base.core:DenseTensor": "_share_data_with",
    "paddle.base.core:VarDesc": "VarType",
    "paddle.base.core:eager": "run_backward run_partial_grad",
    "paddle.base.framework": (
        "EagerParamBase _current_expected_place _dygraph_guard _dygraph_tracer _full_name_struct _get_paddle_place"
    ),
    "paddle.framework": "_current_expected_place",
    "paddle.base.unique_name:generator": "ids",
    "paddle.base.dygraph.tracer:Tracer": "_amp_dtype _amp_level _get_amp_op_list _train_mode _use_promote",
    "paddle.compat": "enable_torch_proxy",
    "paddle.framework:core": "GuardTree eval_frame_skip_file_prefix set_eval_frame",
    "paddle.nn.layer.layers": "name_struct",
    "paddle.utils": "flatten",
    "paddle.utils.gast": "parse",
    "paddle.jit.api": "save save_inference_model",
    "paddle.jit.pir_translated_layer:PirTranslatedLayer": "_persistable_var_name_dict",
    _DY2STATIC: "Ld ast_to_source_code",
    f"{_DY2STATIC}:DygraphToStaticAst": "_apply get_static_ast root",
    f"{_DY2STATIC}.convert_call_func": "BUILTIN_LIKELY_MODULES is_unsupported get_module_functions",
    f"{_DY2STATIC}.error": "ERROR_DATA",
    f"{_DY2STATIC}.error:ErrorData": "error_value in_runtime origin_traceback",
    f"{_DY2STATIC}.function_spec:FunctionSpec": "unified_args_and_kwargs",
    f"{_DY2STATIC}.origin_info": "global_origin_info_map",
    f"{_DY2STATIC}.pir_partial_program:PartialProgramLayer": (
        "__call__ __init__ _get_scope _param_values _params _scope_cache sot_call"
    ),
    f"{_DY2STATIC}.utils": "DEL_TEMP_DIR ORIGIN_INFO UndefinedVar get_temp_dir",
    _TRANSLATOR: "convert_to_static",
    f"{_TRANSLATOR}:FunctionCache": "_convert",
    f"{_TRANSLATOR}:_FUNCTION_CACHE": "_code_to_ast_caches _converted_static_func_caches",
    f"{_TRANSLATOR}:ProgramCache": "_build_once _caches concrete_programs",
    f"{_TRANSLATOR}:ProgramTranslator": "enable_to_static",
    f"{_TRANSLATOR}:StaticFunction": (
        "__call__ _call_dygraph_function _class_instance _dygraph_function _function_spec _input_spec _is_train_mode "
        "_kwargs _program_cache _training class_instance"
    ),
    f"{_TRANSLATOR}:ASTStaticFunction": "_perform_call concrete_program_specify_input_spec get_concrete_program",
    f"{_TRANSLATOR}:SymbolicStaticFunction": "_perform_call",
    f"{_SIMULATOR}.executor_cache": "start_translate",
    f"{_SIMULATOR}.executor_cache:OpcodeExecutorCache": (
        "MAX_CACHE_SIZE cache code_symbolic_inputs compile_time_stats lookup"
    ),
    f"{_SIMULATOR}.function_graph:FunctionGraph": "compile_function",
    f"{_SIMULATOR}.opcode_executor": "need_fallback",
    f"{_SIMULATOR}.opcode_executor:OpcodeExecutorBase": "_code _current_line call_stack stack step vframe",
    f"{_SIMULATOR}.opcode_executor:OpcodeExecutor": (
        "_break_graph_when_call _break_graph_when_if check_code_simulatable transform"
    ),
    f"{_SIMULATOR}.pycode_generator": "assemble get_instruction_size",
    f"{_SIMULATOR}.pycode_generator:ResumeFunctionCreator": "CODE_CACHE",
    f"{_SIMULATOR}.variables:TensorVariable": "var_name",
    f"{_SOT}.opcode_translator.instruction_utils.instruction_utils": "convert_instruction",
    f"{_SOT}.symbolic.compile_cache:CompileSIRCache": "cache",
    f"{_SOT}.symbolic.compile_cache:FallbackWrapper": "SIR __call__ concrete_program graph_size",
    f"{_SOT}.symbolic.interpreter:Interpreter": "AST api layer method",
    f"{_SOT}.symbolic.statement_ir:Statement": "__init__",
    f"{_SOT}.symbolic.statement_ir:StatementIR": "statements",
    f"{_SOT}.utils.envs": "ENV_MIN_GRAPH_SIZE ENV_SOT_ENABLE_GUARD_TREE",
    f"{_SOT}.utils.exceptions": "InnerError",
    f"{_SOT}.utils.exceptions:BreakGraphError": "__init__",
    f"{_SOT}.utils.exceptions:FallbackError": "__init__",
}

# The first release that has the name. With an earlier release, the engine does not use it.
_FIRST_RELEASES = {
    "register_op": (3, 3),
    "MetaTensor": (3, 3),
    "enable_torch_proxy": (3, 3),
    "compile_time_stats": (3, 1),
    "GuardTree": (3, 1),
    "vframe": (3, 1),
}
_REMOVAL_RELEASES = {"_code": (3, 1)}
_MIN_RELEASE, _LATEST_RELEASE = (3, 0), (3, 3)


def get_paddle_release() -> tuple[int, int]:
    """Return Paddle's major and minor version. A development build, which has 0.0.0, counts as the latest release."""
    import paddle

    major, minor = map(int, paddle.__version__.split(".")[:2])
    return (major, minor) if major else _LATEST_RELEASE


def require_hooks() -> None:
    """Raise `Dy2labError` if Paddle cannot be imported, or lacks one of `REQUIRED_NAMES`."""
    try:
        import paddle
    except ImportError as error:
        raise Dy2labError(
            f"Paddle cannot be imported ({error}). Install it, or use the built-in engine: "
            "`from dy2lab import mini as paddle`."
        ) from error
    version, release = paddle.__version__, get_paddle_release()
    if release < _MIN_RELEASE:
        raise Dy2labError(f"dy2lab needs Paddle 3.0 or later; got Paddle {version}. Install Paddle 3.3.")
    for owner_path, names in REQUIRED_NAMES.items():
        try:
            owner = pkgutil.resolve_name(owner_path if ":" in owner_path else f"{owner_path}:")
        except (ImportError, AttributeError):
            owner = None
        for name in names.split():
            is_expected = _FIRST_RELEASES.get(name, _MIN_RELEASE) <= release < _REMOVAL_RELEASES.get(name, (math.inf,))
            if is_expected and (owner is None or not _has_attribute(owner, name)):
                raise Dy2labError(
                    f"Paddle {version} lacks `{owner_path.replace(':', '.')}.{name}`, which dy2lab needs. "
                    "Install Paddle 3.3."
                )


def _has_attribute(owner: Any, name: str) -> bool:
    """Return whether `owner` has the attribute `name`, or is a class with a method that accesses it."""
    if hasattr(owner, name):
        return True
    members = (member for base in getattr(owner, "__mro__", ()) for member in vars(base).values())
    return any(inspect.isfunction(member) and name in member.__code__.co_names for member in members)


def patch_attribute(owner: Any, name: str, value: Any) -> AbstractContextManager[None]:
    """Return a context in which the existing attribute `name` of `owner` is `value`."""
    getattr(owner, name)  # raises if the attribute does not exist
    return Slot(owner, name).override_value(value)


def wrap_function(owner: Any, name: str, wrapper: Callable[..., Any]) -> AbstractContextManager[None]:
    """Return a context in which the function `name` of `owner` calls `wrapper(original, *args, **kwargs)`."""
    original = getattr(owner, name)
    return patch_attribute(owner, name, lambda *args, **kwargs: wrapper(original, *args, **kwargs))
