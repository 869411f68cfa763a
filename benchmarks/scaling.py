"""Benchmark of large tensors, many steps and many ops, each against a baseline or a tenth of the size."""

from __future__ import annotations

import tracemalloc
from collections.abc import Callable
from typing import Any

import dy2lab
import numpy as np
import paddle
from dy2lab import mini
from dy2lab.core.analysis.comparison import compare_arrays
from timing import print_timing, time_call, time_fastest_call


def measure_peak_megabytes(function: Callable[..., Any], *args: Any) -> float:
    """Return the peak memory that `function(*args)` allocates, in MB."""
    tracemalloc.start()
    function(*args)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def benchmark_comparison() -> None:
    """Print the time and memory to compare two arrays of 100 million elements, against `np.allclose`."""
    eager = np.random.default_rng(0).standard_normal(100_000_000, "float32")
    for name, factor in (("rounding", 1 + 2e-7), ("differing", 1.01)):
        static = eager * np.float32(factor)
        seconds, baseline_seconds = (
            time_fastest_call(compare_arrays, eager, static, repeats=2),
            time_fastest_call(np.allclose, eager, static, repeats=2),
        )
        print_timing(f"compare 100M elements, {name}", seconds, "np.allclose", baseline_seconds)
    print(f"  with {measure_peak_megabytes(compare_arrays, eager, static):.1f} MB extra")


def run_loop(x: Any, n: Any) -> Any:
    """Run a loop of five assignments `n` times."""
    for _ in range(n):
        y = x * 0.5
        z = y + 1
        w = z * z
        x = w - y
        x = x / 4
    return x


def benchmark_step_count(name: str, api: Any) -> None:
    """Print the time and memory to debug 100,000 steps, against 10,000."""

    def debug_loop(step_count: int) -> None:
        # Two calls, with six steps per iteration.
        report = dy2lab.assert_same(run_loop, api.ones([4]), api.to_tensor(step_count // 12))
        assert len(report.steps) >= 0.99 * step_count

    debug_loop(120)
    print_timing(
        f"debug: 100,000 steps, {name}", time_call(debug_loop, 100_000), "10,000 steps", time_call(debug_loop, 10_000)
    )
    large_peak, small_peak = (measure_peak_megabytes(debug_loop, count) for count in (100_000, 10_000))
    print(f"  the calling process's peak is {large_peak:.0f} MB, against {small_peak:.0f} MB")


def benchmark_op_count(name: str, api: Any, ops_per_iteration: int) -> None:
    """Print the time to debug a program of 10,000 ops, against 1,000 and against the first static call."""

    def debug_loop(op_count: int) -> None:
        report = dy2lab.assert_same(
            run_loop, api.ones([4]), op_count // ops_per_iteration
        )  # a Python bound unrolls the loop
        assert len(report.graph.ops) >= 0.9 * op_count

    seconds, static = time_call(debug_loop, 10_000), api.jit.to_static(run_loop, full_graph=True)
    print_timing(f"debug: 10,000 ops, {name}", seconds, "1,000 ops", time_call(debug_loop, 1_000))
    print_timing("", seconds, "first static call", time_call(static, api.ones([4]), 10_000 // ops_per_iteration))


def scale_sum(x: Any, factors: list[float]) -> Any:
    """Return the sum of `x` times one of `factors`."""
    scaled = x * factors[-1]
    return scaled.sum()


def benchmark_large_arguments() -> None:
    """Print the time to debug a call with a large tensor or a long list, against the plain runs."""
    for name, args in (
        ("a tensor of 120 MB", (paddle.rand([30_000_000]), [2.0])),
        ("a list of 100,000 numbers", (paddle.ones([2]), list(map(float, range(100_000))))),
    ):
        seconds, static = (
            time_call(dy2lab.assert_same, scale_sum, *args),
            paddle.jit.to_static(scale_sum, full_graph=True),
        )
        print_timing(
            f"debug: {name}", seconds, "eager + first static", time_call(scale_sum, *args) + time_call(static, *args)
        )


def main() -> None:
    """Run the scaling benchmarks."""
    benchmark_comparison()
    benchmark_large_arguments()
    for name, api, ops_per_iteration in (("built-in", mini, 5), ("Paddle", paddle, 8)):
        benchmark_step_count(name, api)
        benchmark_op_count(name, api, ops_per_iteration)


if __name__ == "__main__":
    main()
