"""The cost of `watch_conversions` in a training loop: wall time, the caller's CPU time, and memory growth."""

import time
from collections.abc import Callable
from typing import Any

import dy2lab
import paddle
import psutil
from paddle import nn
from timing import print_timing, time_call

STEP_COUNTS = (500, 5000)
SIZES = ((32, 16), (256, 64), (512, 128))  # the width of the hidden layers, and the batch size


class Classifier(nn.Layer):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Linear(64, width), nn.BatchNorm1D(width), nn.ReLU(), nn.Dropout(0.1))
        self.head = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 10))

    def forward(self, x: paddle.Tensor) -> paddle.Tensor:
        return self.head(self.stem(x))


class ScheduledClassifier(Classifier):
    """Its guard `progress` changes at every step, and its warm-up is over from the first."""

    def forward(self, x: paddle.Tensor) -> paddle.Tensor:
        return self.head(self.stem(x)) * min(self.progress, 1.0)


def train_model(model_class: type[Classifier], width: int, batch_size: int, step_count: int) -> int:
    """Return the growth of the resident memory over the second half of the steps, in bytes."""
    model = paddle.jit.to_static(model_class(width), full_graph=True)
    optimizer, midpoint_bytes = paddle.optimizer.AdamW(parameters=model.parameters()), 0
    for step in range(step_count):
        model.progress = 1.0 + step
        model(paddle.randn([batch_size, 64])).square().mean().backward()
        optimizer.step()
        optimizer.clear_grad()
        if step == step_count // 2:
            midpoint_bytes = psutil.Process().memory_info().rss
    return psutil.Process().memory_info().rss - midpoint_bytes


def measure_call(function: Callable[..., Any], *args: Any) -> tuple[float, float]:
    """Return the wall time of one call of `function` and its CPU time in this process, in seconds."""
    start_seconds = time.process_time()
    return time_call(function, *args), time.process_time() - start_seconds


def compare_training(model_class: type[Classifier], width: int, batch_size: int, step_count: int) -> None:
    """Train without and with the watch, and print the two ratios."""

    def train_watched() -> None:
        with dy2lab.watch_conversions() as reports:
            growth_bytes = train_model(model_class, width, batch_size, step_count)
        assert reports[0].verdict == "match", reports[0]
        print(
            f"{model_class.__name__}({width}), batch {batch_size}, {step_count:,} steps: "
            f"{len(reports[0].checked_calls)} checked calls, {growth_bytes / 2**20:.1f} MB of growth in the second half"
        )

    plain_times = measure_call(train_model, model_class, width, batch_size, step_count)
    for name, seconds, plain_seconds in zip(
        ("wall time", "caller's CPU time"), measure_call(train_watched), plain_times
    ):
        print_timing(f"  {name}", seconds, "plain", plain_seconds)


def watch_one_step() -> None:
    with dy2lab.watch_conversions():
        train_model(Classifier, 8, 8, 1)


def main() -> None:
    train_model(Classifier, 8, 8, 2)  # the first conversion of a process
    plain_seconds = time_call(train_model, Classifier, 8, 8, 1)
    print_timing("the first watch of a process, one step", time_call(watch_one_step), "plain", plain_seconds)
    for step_count in STEP_COUNTS:
        for width, batch_size in SIZES:
            compare_training(Classifier, width, batch_size, step_count)
        compare_training(ScheduledClassifier, *SIZES[1], step_count)


if __name__ == "__main__":
    main()
