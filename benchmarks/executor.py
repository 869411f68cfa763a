"""Benchmark of the built-in engine against Paddle and direct NumPy code, and of replay against Paddle's static run."""

from __future__ import annotations

import statistics
import tempfile
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import dy2lab
import numpy as np
import paddle
from dy2lab import mini
from timing import print_timing, time_call, time_fastest_call
from workloads import WORKLOADS, Workload, sample_normal


class Durations(NamedTuple):
    """The durations of one workload, in seconds."""

    convert: float
    static: float
    eager: float
    numpy: float


def measure_workload(api: Any, workload: Callable[[Any], Workload]) -> Durations:
    """Time `workload` on `api`, and check its static result against the NumPy version."""
    target, run_numpy, inputs = workload(api)
    static, tensors = api.jit.to_static(target, full_graph=True), [api.to_tensor(x) for x in inputs]
    with api.no_grad():
        eager, first_call, steady_state = (
            time_fastest_call(target, *tensors),
            time_call(static, *tensors),
            time_fastest_call(static, *tensors),
        )
        expected = run_numpy(*inputs)
        np.testing.assert_allclose(static(*tensors).numpy(), expected, atol=1e-3 * abs(expected).max())
    return Durations(max(first_call - steady_state, 1e-4), steady_state, eager, time_fastest_call(run_numpy, *inputs))


def run_warmup_branch(x: Any) -> Any:
    """Run a data-dependent branch. Converting this function loads the converter before the timing starts."""
    return x + 1 if x.sum() > 0 else x


def benchmark_builtin_engine() -> None:
    """Print the conversion and run times of the built-in engine against Paddle and NumPy."""
    for api in (mini, paddle):
        api.seed(0)
        api.jit.to_static(run_warmup_branch, full_graph=True)(api.ones([2]))
    convert_speedups, run_speedups = [], []
    for workload in WORKLOADS:
        builtin_times, paddle_times, name = (
            measure_workload(mini, workload),
            measure_workload(paddle, workload),
            workload.__name__.removeprefix("build_"),
        )
        convert_speedups.append(paddle_times.convert / builtin_times.convert)
        run_speedups.append(min(paddle_times.static, paddle_times.eager) / builtin_times.static)
        print_timing(f"{name}, convert", builtin_times.convert, "Paddle", paddle_times.convert)
        print_timing(
            f"{name}, run", builtin_times.static, "Paddle's faster", min(paddle_times.static, paddle_times.eager)
        )
        print_timing(f"{name}, run", builtin_times.static, "NumPy by hand", builtin_times.numpy)
    means = map(statistics.geometric_mean, (convert_speedups, run_speedups))
    print("geometric mean: converts {:.1f}x and runs {:.1f}x as fast as Paddle".format(*means))


def benchmark_replay(name: str) -> float:
    """Time replay and the predictor on the `paddle.vision` model `name`, and return the speedup of a repeated run."""
    model, x = getattr(paddle.vision.models, name)(), sample_normal(1, 3, 224, 224)
    model.eval()
    with tempfile.TemporaryDirectory() as model_directory, paddle.no_grad():
        prefix, tensor = f"{model_directory}/{name}", paddle.to_tensor(x)
        paddle.jit.save(model, prefix, input_spec=[paddle.static.InputSpec([None, 3, 224, 224])])
        first_call = time_call(dy2lab.replay, prefix, x)
        config = paddle.inference.Config(f"{prefix}.json", f"{prefix}.pdiparams")
        config.disable_glog_info()
        start = time.perf_counter()
        predictor = paddle.inference.create_predictor(config)
        expected = predictor.run([tensor])[0].numpy()
        print_timing(f"{name}, load and run", first_call, "predictor", time.perf_counter() - start)
        np.testing.assert_allclose(dy2lab.replay(prefix, x).outputs[0], expected, atol=1e-3 * abs(expected).max())
        seconds, baseline_seconds = (
            time_fastest_call(dy2lab.replay, prefix, x),
            time_fastest_call(predictor.run, [tensor]),
        )
        print_timing(f"{name}, run again", seconds, "predictor", baseline_seconds)
        return baseline_seconds / seconds


def main() -> None:
    """Run the executor benchmarks."""
    benchmark_builtin_engine()
    speedups = list(map(benchmark_replay, ("resnet18", "resnet50", "mobilenet_v2", "squeezenet1_1")))
    print(f"geometric mean: replay runs at {statistics.geometric_mean(speedups):.2f}x the speed of the predictor")


if __name__ == "__main__":
    main()
