"""`watch_conversions` checks each `paddle.jit.save` with the block's own model, spec, options and inputs."""

import os

import dy2lab
import numpy as np
import pytest
from dy2lab.cli.input_arrays import read_input_arrays
from dy2lab.core.orchestration.save_watcher import SaveWatcher
from dy2lab.core.orchestration.watchers import watch_conversions
from mode_checks import list_findings

pytestmark = pytest.mark.paddle

SOURCE = """
    from paddle.jit import save

    SPEC = [InputSpec([None, 4], "float32", "features")]

    class Classifier(nn.Layer):
        def __init__(self):
            super().__init__()
            self.fc = nn.Linear(4, 2)

        def forward(self, x, label=None):
            print("forward")
            return self.fc(x) if label is None else (self.fc(x) - label).abs().sum()

    class Unused(nn.Layer):
        def forward(self, batch):
            return batch["image"].tanh()

    class HostRead(nn.Layer):
        def forward(self, x):
            return x * np.median(x.numpy())

    class Pooling(nn.Layer):
        def forward(self, x):
            return x.reshape([1, -1, 4096]) * 2
"""


@pytest.fixture
def models(write_model):
    return write_model(SOURCE)


def test_save_is_checked_on_the_recorded_inputs_and_has_its_plain_effects(models, tmp_path, capsys):
    paddle, model = models.paddle, models.Classifier()
    layer_call, x = vars(paddle.nn.Layer)["__call__"], paddle.full([7, 4], 0.5)
    models.save(model, str(tmp_path / "plain"), models.SPEC)
    plain_output = capsys.readouterr().out
    with dy2lab.watch_conversions() as reports:
        model(x, label=paddle.ones([7, 2]))
        models.save(model, str(tmp_path / "watched"), models.SPEC)  # imported by name before the block
    (report,) = reports
    assert (report.verdict, report.mode) == ("match", "export")
    assert "those that your code passed" in report.summary
    np.testing.assert_array_equal(next(step.dygraph for step in report.steps if step.name == "x"), x.numpy())
    assert capsys.readouterr().out == "forward\n" + plain_output
    assert (tmp_path / "watched.pdiparams").read_bytes() == (tmp_path / "plain.pdiparams").read_bytes()
    assert vars(paddle.nn.Layer)["__call__"] is layer_call


def test_failing_save_raises_as_written_and_its_options_are_used(models, tmp_path):
    spec = [{name: models.InputSpec([2], "float32", name) for name in ("image", "im_shape")}]
    with pytest.raises(ValueError, match="feed_var"), dy2lab.watch_conversions() as reports:
        models.save(models.Unused(), str(tmp_path / "kept"), spec, skip_prune_program=True)
        models.save(models.Unused(), str(tmp_path / "pruned"), spec)
    assert [report.verdict for report in reports] == ["match", "failed"]
    assert "im_shape" in reports[1].findings[0].message


def test_generated_inputs_have_the_first_sizes_that_the_model_accepts(models, tmp_path):
    with dy2lab.watch_conversions() as reports:
        model = models.paddle.Model(models.Pooling(), [models.InputSpec([1, 1, None, None], name="x")])
        model.save(str(tmp_path / "net"), training=False)  # it calls `jit.save` in static mode
    assert reports[0].verdict == "match"
    assert "generated from the spec (`x` [1, 1, 64, 64])" in reports[0].summary


def test_conversion_that_fails_before_the_save_is_reported(models):
    model = models.paddle.jit.to_static(models.HostRead(), input_spec=models.SPEC, full_graph=True)
    with pytest.raises(Exception, match="In transformed code"), dy2lab.watch_conversions() as reports:
        print(model.forward.main_program)
    (report,) = reports
    assert list_findings(report) == [("host-read", "return x * np.median(x.numpy())")]


def test_save_with_no_inputs_is_not_compared(models, tmp_path):
    with pytest.raises(ValueError), dy2lab.watch_conversions() as reports:
        models.save(models.Classifier(), str(tmp_path / "net"))
    assert reports[0].verdict == "not-compared"
    assert "no `input_spec`" in reports[0].summary


@pytest.mark.parametrize(
    "arrays, expected_message",
    [
        ({"image": np.ones((2, 4))}, "no array for the input 'features'"),
        ({"features": np.ones((2, 5))}, r"declares `x` as float32\[\?, 4\], but the call passes float32\[2, 5\]"),
        ({"arr_0": np.full((2, 4), 1j)}, "values that float32 cannot hold"),
    ],
)
def test_input_file_that_does_not_fit_is_an_error(models, tmp_path, arrays, expected_message):
    np.savez(tmp_path / "inputs.npz", **arrays)
    watcher = SaveWatcher(input_file=read_input_arrays(str(tmp_path / "inputs.npz")))
    with pytest.raises(dy2lab.Dy2labError, match=expected_message), watch_conversions(watcher, dy2lab.Report.of, []):
        models.save(models.Classifier(), str(tmp_path / "net"), models.SPEC)
    assert not os.path.exists(tmp_path / "net.json")
