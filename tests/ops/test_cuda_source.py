"""The CUDA source, without a GPU: NVRTC compiles it, and the generated formulas run as C++ on the CPU."""

import ctypes
import shutil
import subprocess

import numpy as np
import op_cases
import pytest
from dy2lab.core.executor.compiler.cuda import fusion
from dy2lab.core.executor.compiler.lowering import Lowering
from dy2lab.core.ir.graph import Value
from dy2lab.core.ir.ops import OPS
from dy2lab.kernels.cuda.library import read_kernel_source
from dy2lab.kernels.cuda.scalars import C_TYPES
from op_harness import assert_same_arrays, trace_case

UNFUSED_KINDS = {"lgamma", "logaddexp", "gcd", "lcm", "left_shift", "right_shift", "logical_right_shift"}
HOST_PRELUDE = """
#include <bit>
#include <cmath>
using namespace std;
#define __device__
#define __longlong_as_double(bits) bit_cast<double>(bits)
"""


@pytest.fixture(scope="module")
def fusible_calls():
    """Return each distinct elementwise call of the op cases that has a scalar form, by its source."""
    calls = {}
    for source in op_cases.ALL_CASES:
        program = trace_case(source, 0, has_dynamic_dimensions=False)[0]
        for call in (
            Lowering(np, {value for op in program.ops for value in op.outputs}).lower_block(program.body, []).calls
        ):
            if fusion.is_fusible(call):
                calls[call.kind, fusion.generate_kernel_source([call], call.outputs)] = call
    return {source: call for (_, source), call in calls.items()}, {kind for kind, _ in calls}


def format_function(number, source, qualifier):
    """Return a C++ function that applies the operation of `source` to each element of its arrays."""
    inputs, outputs = ([parameter.split() for parameter in text.split(", ")] for text in source[:2])
    parameters = ", ".join(f"{C_TYPES[dtype]}* {name}_array" for dtype, name in inputs + outputs)
    references = "".join(f"{C_TYPES[dtype]}& {name} = {name}_array[i];" for dtype, name in inputs + outputs)
    loop = f"for (int i = 0; i < size; i++) {{ {references}\n{source[2]} }}"
    return f'extern "C" {qualifier} void apply_{number}(int size, {parameters}) {{ {loop} }}\n'


def compile_with_nvrtc(source, template_names=()):
    nvrtc = pytest.importorskip("cuda.bindings.nvrtc")
    program = nvrtc.nvrtcCreateProgram(source.encode(), b"kernels.cu", 0, [], [])[1]
    for name in template_names:
        nvrtc.nvrtcAddNameExpression(program, name.encode())
    (status,) = nvrtc.nvrtcCompileProgram(program, 0, [])
    log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
    nvrtc.nvrtcGetProgramLog(program, log)
    assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, log.decode()


def test_elementwise_ops_have_scalar_forms(fusible_calls):
    elementwise_kinds = {name for name, definition in OPS.items() if definition.ufunc or definition.elementwise}
    assert elementwise_kinds - fusible_calls[1] == UNFUSED_KINDS


def test_generated_kernels_compile_with_nvrtc(fusible_calls):
    compile_with_nvrtc("".join(format_function(*item, "__global__") for item in enumerate(fusible_calls[0])))


def test_dedicated_kernels_compile_with_nvrtc():
    names = "softmax_rows<{},0> softmax_rows<{},1> normalize_rows<{}> batch_norm<{}> extract_patches<{},3,2>"
    names += " convolve_depthwise<{},3,3>"
    compile_with_nvrtc(
        read_kernel_source(), [name.format(dtype) for name in names.split() for dtype in ("float", "double")]
    )


def build_operand(rng, dtype):
    if dtype.startswith("float"):
        return rng.permutation([*rng.standard_normal(200) * 3, *[0, 1, -1, np.inf, -np.inf, np.nan] * 20]).astype(dtype)
    return rng.integers(0 if dtype == "bool" else -9, 2 if dtype == "bool" else 9, 320).astype(dtype)


@pytest.mark.skipif(shutil.which("c++") is None, reason="needs a C++ compiler")
def test_generated_formulas_equal_numpy_kernels(fusible_calls, tmp_path):
    calls, rng = fusible_calls[0], np.random.default_rng(0)
    (tmp_path / "kernels.cpp").write_text(
        HOST_PRELUDE + "".join(format_function(*item, "") for item in enumerate(calls))
    )
    subprocess.run(
        ["c++", "-std=c++20", "-shared", "-fPIC", "-o", "kernels.so", "kernels.cpp"], cwd=tmp_path, check=True
    )
    library = ctypes.CDLL(str(tmp_path / "kernels.so"))
    for number, call in enumerate(calls.values()):
        operands = {value: build_operand(rng, value.type.dtype) for value in call.inputs}
        actual = np.empty(320, call.outputs[0].type.dtype)
        if call.kind == "cast" and actual.dtype.kind in "iu":  # NaN and infinity have no integer value
            operands = {
                value: abs(np.nan_to_num(array.astype("float64"), posinf=1, neginf=1)).astype(array.dtype)
                for value, array in operands.items()
            }
        library[f"apply_{number}"](320, *[array.ctypes for array in (*operands.values(), actual)])
        args = [operands[item] if isinstance(item, Value) else item for item in call.args]
        if call.kind == "pow":  # for a scalar exponent of 0.5 NumPy calls `sqrt`, which gives NaN at -inf, unlike C
            args = [np.full(320, item) for item in args]
        with np.errstate(all="ignore"):
            expected = call.definition.run(np, *args)
        assert_same_arrays([actual], expected)
