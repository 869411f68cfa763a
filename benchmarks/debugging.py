"""Benchmark of `debug()` against unprobed runs: from Python, as a widget, and from the command line."""

from __future__ import annotations

import statistics
import tempfile
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import dy2lab
import paddle
import psutil
from dy2lab import mini
from dy2lab.notebook_ext import payload, protocol
from timing import print_timing, run_python, time_call, time_fastest_call

CASE_SOURCE = """
import paddle

def case():
    model = paddle.vision.models.resnet18()
    model.eval()
    return {"target": model, "inputs": [(paddle.randn([1, 3, 224, 224]),)]}

if __name__ == "__main__":
    model, ((x,),) = case().values()
    model(x)
    paddle.jit.to_static(model, full_graph=True)(x)
"""


def run_ten_lines(x: Any, limit: float = 1.0) -> Any:
    """Run a ten-line program with a loop and a data-dependent branch."""
    total = x * 0
    for _ in range(3):
        x = x * 0.5 + 1
        if x.sum() > limit:
            total = total + x
        else:
            total = total - x
    scale = total.abs().max()
    return total / scale


def run_faulty_program(x: Any) -> Any:
    """Run a program whose in-place op causes a mismatch."""
    total = x * 2
    total.add_(x)
    return total


def build_vision_model(name: str, batch_size: int) -> tuple[Any, Any]:
    """Return the `paddle.vision` model `name` and a random input batch."""
    return getattr(paddle.vision.models, name)(), paddle.randn([batch_size, 3, 224, 224])


def build_transformer() -> tuple[Any, Any]:
    """Return a six-layer Transformer encoder and a random input batch."""
    return paddle.nn.TransformerEncoder(paddle.nn.TransformerEncoderLayer(256, 4, 1024), 6), paddle.randn([4, 128, 256])


MODELS: dict[str, Callable[[], tuple[Any, Any]]] = {
    "resnet18, batch 1": partial(build_vision_model, "resnet18", 1),
    "resnet50, batch 1": partial(build_vision_model, "resnet50", 1),
    "mobilenet_v2, batch 4": partial(build_vision_model, "mobilenet_v2", 4),
    "densenet121, batch 1": partial(build_vision_model, "densenet121", 1),
    "Transformer, 6 layers": build_transformer,
    "LSTM, 2 layers": lambda: (paddle.nn.LSTM(256, 256, 2), paddle.randn([16, 128, 256])),
}


def benchmark_model(name: str, model: Any, x: Any) -> None:
    """Print the time to debug `model`, against one eager run plus the first static run."""
    model.eval()
    reports = []
    debug_seconds = time_call(lambda: reports.append(dy2lab.assert_same(model, x)))
    spec = [paddle.static.InputSpec([None, *x.shape[1:]])]
    spec_seconds = time_call(dy2lab.assert_same, model, x, input_spec=spec)
    baseline_seconds = time_call(model, x) + time_call(lambda: paddle.jit.to_static(model, full_graph=True)(x))
    print_timing(f"debug: {name}", debug_seconds, "eager + first static", baseline_seconds)
    print_timing("  with other batch sizes tried", spec_seconds, "eager + first static", baseline_seconds)
    print_timing(
        "  the widget's data",
        time_call(lambda: [protocol.encode_json(payload.build_part(reports[0], name)) for name in payload.PART_NAMES]),
    )


def benchmark_memory_growth() -> None:
    """Print the time to debug ResNet-50, and the peak memory growth of the calling process."""
    model, x = build_vision_model("resnet50", 8)
    model.eval()
    process, done = psutil.Process(), threading.Event()
    rss_samples = [process.memory_info().rss]

    def sample_memory() -> None:
        while not done.wait(0.01):
            rss_samples.append(process.memory_info().rss)

    threading.Thread(target=sample_memory).start()
    seconds = time_call(dy2lab.assert_same, model, x)
    done.set()
    baseline_seconds = time_call(model, x) + time_call(lambda: paddle.jit.to_static(model, full_graph=True)(x))
    print_timing("debug: resnet50, batch 8", seconds, "eager + first static", baseline_seconds)
    print(f"  the calling process grew by at most {(max(rss_samples) - rss_samples[0]) / 1e6:.0f} MB")


def main() -> None:
    """Run the debugging benchmarks."""
    print_timing(
        "import dy2lab",
        time_fastest_call(run_python, "-c", "import dy2lab"),
        "import numpy",
        time_fastest_call(run_python, "-c", "import numpy"),
    )
    print_timing(
        "the first debug, which starts the worker", time_call(dy2lab.debug, run_faulty_program, paddle.ones([2]))
    )
    for name, api in (("Paddle", paddle), ("built-in", mini)):
        times = [time_call(dy2lab.assert_same, run_ten_lines, api.ones([size])) for size in range(2, 11)]
        print_timing(f"debug: ten lines, {name} (median)", statistics.median(times))
    print_timing(
        "debug: a fault and its verified patch",
        time_fastest_call(dy2lab.debug, run_faulty_program, paddle.ones([2]), repeats=3),
    )
    paddle.jit.to_static(run_ten_lines, full_graph=True)(paddle.ones([2]))  # warm up the baseline too
    benchmark_memory_growth()
    for name, build_model in MODELS.items():
        benchmark_model(name, *build_model())
    with tempfile.TemporaryDirectory() as case_directory:
        case = Path(case_directory, "case.py")
        case.write_text(CASE_SOURCE)
        print_timing(
            "dy2lab check: resnet18",
            time_call(run_python, "-m", "dy2lab", "check", case),
            "the script alone",
            time_call(run_python, case),
        )


if __name__ == "__main__":
    main()
