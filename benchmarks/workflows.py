"""Benchmark of export, scripts, ONNX and diagnosis, each at one size and at ten times that size."""

from __future__ import annotations

import importlib.util
import tempfile
from pathlib import Path
from typing import Any

import dy2lab
import paddle
from dy2lab.notebook_ext import payload, protocol
from timing import print_timing, run_python, time_call, time_fastest_call

WIDTH = 256
SPEC = [paddle.static.InputSpec([None, WIDTH])]
SCRIPT_SOURCE = """
import sys
import paddle
from workflows import SPEC, WIDTH, build_model

def case():
    return {{"target": build_model({block_count}), "inputs": [(paddle.randn([64, WIDTH]),)], "input_spec": SPEC}}

if __name__ == "__main__":
    paddle.jit.save(case()["target"], sys.argv[1], SPEC)
"""


class Block(paddle.nn.Layer):
    """A residual block with a layer norm and two linear layers."""

    def __init__(self) -> None:
        super().__init__()
        self.norm = paddle.nn.LayerNorm(WIDTH)
        self.up, self.down = paddle.nn.Linear(WIDTH, 2 * WIDTH), paddle.nn.Linear(2 * WIDTH, WIDTH)

    def forward(self, x: Any) -> Any:
        hidden = self.up(self.norm(x))
        return x + self.down(paddle.nn.functional.relu(hidden))


class FaultyHead(paddle.nn.Layer):
    """A layer with an in-place write that conversion loses."""

    def forward(self, x: Any) -> Any:
        total = x * 2
        total.add_(x)
        return total


def build_model(block_count: int, *last_layers: Any) -> Any:
    """Return `block_count` blocks and then `last_layers`, in eval mode."""
    model = paddle.nn.Sequential(*(Block() for _ in range(block_count)), *last_layers)
    model.eval()
    return model


def save_and_run(model: Any, prefix: str, x: Any) -> None:
    """Make the plain runs of an export: one eager call, `jit.save`, and one call of the loaded model."""
    model(x)
    paddle.jit.save(model, prefix, SPEC)
    paddle.jit.load(prefix)(x)


def run_predictors(prefix: str, x: Any) -> None:
    """Run the files at `prefix` in the predictor, with and without oneDNN."""
    for configure in (paddle.inference.Config.enable_onednn, paddle.inference.Config.disable_onednn):
        config = paddle.inference.Config(f"{prefix}.json", f"{prefix}.pdiparams")
        config.disable_glog_info()
        configure(config)
        paddle.inference.create_predictor(config).run([x])


def time_widget_data(report: Any) -> float:
    """Return the time to build and encode all that the widget requests for `report`."""
    return time_call(lambda: [protocol.encode_json(payload.build_part(report, name)) for name in payload.PART_NAMES])


def benchmark_export(block_count: int, directory: Path) -> None:
    """Print the times of `export_model` and of its files, and those of `debug` in the modes that export."""
    model, x, reports = build_model(block_count), paddle.randn([64, WIDTH]), []
    prefix, plain_prefix = str(directory / "exported"), str(directory / "plain")
    seconds = time_call(lambda: reports.append(dy2lab.export_model(model, prefix, x, input_spec=SPEC)))
    assert reports[0].verdict == "match"
    modes = ("export", "onnx") if importlib.util.find_spec("paddle2onnx") else ("export",)
    debug_seconds = {mode: time_call(dy2lab.assert_same, model, x, input_spec=SPEC, mode=mode) for mode in modes}
    plain_seconds = time_call(save_and_run, model, plain_prefix, x)
    print_timing("export_model", seconds, "save and 4 runs", plain_seconds + time_call(run_predictors, plain_prefix, x))
    print_timing("  the widget's data", time_widget_data(reports[0]))
    run_seconds, plain_run_seconds = (time_fastest_call(paddle.jit.load(path), x) for path in (prefix, plain_prefix))
    print_timing("  a run of its files", run_seconds, "Paddle's files", plain_run_seconds)
    for mode, seconds in debug_seconds.items():
        print_timing(f"debug: mode={mode!r}", seconds, "eager, save and load", plain_seconds)


def benchmark_commands(block_count: int, directory: Path) -> None:
    """Print the times of `dy2lab run` and `dy2lab export`, against the export script alone."""
    script, prefix = directory / "script.py", directory / "saved"
    script.write_text(SCRIPT_SOURCE.format(block_count=block_count))
    plain_seconds = time_call(run_python, script, prefix)
    for command in ("run", "export"):
        seconds = time_call(run_python, "-m", "dy2lab", command, script, prefix)
        print_timing(f"dy2lab {command}", seconds, "the script alone", plain_seconds)


def benchmark_diagnosis(block_count: int) -> None:
    """Print the time to find and patch a fault in the last layer, against `debug` without that layer."""
    x, reports = paddle.randn([64, WIDTH]), []
    faulty_model, model = build_model(block_count, FaultyHead()), build_model(block_count)
    seconds = time_call(lambda: reports.append(dy2lab.debug(faulty_model, x)))
    assert reports[0].findings[0].patch
    print_timing("debug: a fault and its patch", seconds, "a correct model", time_call(dy2lab.assert_same, model, x))


def main() -> None:
    """Run the workflow benchmarks."""
    with tempfile.TemporaryDirectory() as directory:
        model, x = build_model(1), paddle.randn([2, WIDTH])
        dy2lab.export_model(model, f"{directory}/warm", x)  # both sides import their modules first
        save_and_run(model, f"{directory}/warm", x)
        for block_count in (8, 80):
            print(f"-- {block_count} blocks")
            benchmark_export(block_count, Path(directory))
            benchmark_commands(block_count, Path(directory))
            benchmark_diagnosis(block_count)


if __name__ == "__main__":
    main()
