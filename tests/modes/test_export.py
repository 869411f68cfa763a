import os
import shutil

import dy2lab
import numpy as np
import pytest
from dy2lab.core.base.errors import Dy2labError
from mode_checks import collect_op_lines, list_findings

paddle = pytest.importorskip("paddle")
models = pytest.importorskip("mode_models")
pytestmark = [pytest.mark.paddle, pytest.mark.filterwarnings("ignore::UserWarning")]

InputSpec = paddle.static.InputSpec
SPEC = [InputSpec([None, 4], "float32", "x")]


def create_batch(*shape):
    return paddle.to_tensor(np.random.default_rng(0).normal(size=shape or (2, 4)).astype("float32"))


def set_eval_mode(layer, weight_source=None):
    if weight_source:
        layer.set_state_dict(weight_source.state_dict())
    layer.eval()
    return layer


@pytest.fixture
def save_model(tmp_path):
    def save_model(target, spec=SPEC, **options):
        prefix = str(tmp_path / "model")
        paddle.jit.save(paddle.jit.to_static(target, input_spec=spec, full_graph=True), prefix, spec, **options)
        return prefix

    return save_model


# A new export


def test_correct_model_matches_at_several_sizes():
    report = dy2lab.debug(set_eval_mode(models.Net()), create_batch(), mode="export", input_spec=SPEC)
    assert (report.verdict, report.findings, report.notes) == ("match", (), ())
    assert "other sizes" in report.summary
    assert "logits = self.head(hidden)" in collect_op_lines(report)
    stepper = report.stepper()
    stepper.resume()
    np.testing.assert_allclose(stepper.outputs[0], report.steps[-1].dygraph, atol=1e-5)


def test_switch_to_eval_mode_gives_a_note_and_no_fault():
    model = models.Net()
    report = dy2lab.debug(model, create_batch(), mode="export")
    (note,) = (note for note in report.notes if "eval mode" in note)
    line = next(step.line for step in report.steps if "self.drop" in report.sources[step.file].get_line(step.line))
    assert (report.verdict, model.training, f"line {line}" in note) == ("match", True, True)


FAULTS = [
    (lambda: models.Counting(), "diverged", "frozen-value", "self.calls += 1", "conversion"),
    (lambda: models.PlainList(list), "failed", "export", "x = self.blocks[0](x)", "export"),
    (lambda: models.Accumulating(), "diverged", "export", "paddle.assign(y.sum(0), self.total)", "export"),
    (lambda: models.tiny, "diverged", "export", "return x + 1", "export"),
]


@pytest.mark.parametrize("create_target, verdict, cause, line, stage", FAULTS)
def test_finding_has_the_line_and_the_stage(create_target, verdict, cause, line, stage):
    report = dy2lab.debug(create_target(), create_batch(), mode="export")
    assert (report.verdict, list_findings(report)) == (verdict, [(cause, line)])
    assert f"first stage that differs is {stage}" in report.summary


@pytest.mark.parametrize("create_target", [lambda: models.PlainList(paddle.nn.LayerList), lambda: models.adds_a_tensor])
def test_correct_counterparts_match(create_target):
    assert dy2lab.debug(create_target(), create_batch(), mode="export").verdict == "match"


def test_patch_is_verified_on_an_export():
    report = dy2lab.debug(models.adds_in_place, create_batch(), mode="export")
    assert list_findings(report) == [("aliasing", "y.add_(x)")] and report.findings[0].patch


@pytest.mark.parametrize("mode", ["export", "predictor"])
def test_dict_inputs_and_outputs_are_ordered_by_key(mode):
    report = dy2lab.debug(models.nested, {"b": create_batch(), "a": create_batch() + 1}, mode=mode)
    assert report.verdict == "match"


def subtract(x, y):
    return x - y


def test_inputs_with_one_name_are_reported():
    report = dy2lab.debug(subtract, paddle.ones([2]), paddle.zeros([2]), input_spec=[InputSpec([2])] * 2, mode="export")
    assert list_findings(report) == [("spec-mismatch", "def subtract(x, y):")]
    assert "2 inputs of the exported model have the name" in report.findings[0].message


def test_python_values_in_the_spec_are_specialized():
    model, arguments = models.TwoHeads(), (create_batch(), create_batch() + 1, True)
    specs = [InputSpec([None, 4]), InputSpec([None, 4])]
    report = dy2lab.debug(model, *arguments, mode="export", input_spec=[*specs, True])
    assert report.verdict == "match" and "lacks `output['name']`" in " ".join(report.notes)
    assert dy2lab.debug(model, *arguments[:2], double=True, mode="export").verdict == "match"
    report = dy2lab.debug(model, *arguments, mode="export", input_spec=specs)
    assert (report.verdict, report.findings[0].cause) == ("diverged", "spec-mismatch")
    assert "`double`" in report.findings[0].message


def test_a_temporary_export_is_removed(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert dy2lab.debug(models.Net(), create_batch(), mode="export", isolate=False).verdict == "match"
    assert not list(tmp_path.rglob("model.*"))


def test_pruned_export_matches():
    options = {"output_spec": [0], "input_names_after_prune": ["x"]}
    report = dy2lab.debug(models.TwoHeads(), create_batch(), create_batch() + 1, mode="export", **options)
    assert report.verdict == "match"
    assert [value.name for value in report.programs[0].body.args] == ["x"]


# The predictor. These are real faults of Paddle 3.3.1 with oneDNN.


def test_pass_that_changes_results_is_found():
    paddle.seed(0)
    report = dy2lab.debug(models.Softplus(threshold=1), create_batch(), mode="predictor")
    line = "z = F.softplus(y * 3, threshold=self.threshold)"
    assert (report.verdict, list_findings(report)) == ("diverged", [("predictor-pass", line)])
    assert 'config.delete_pass("onednn_placement_pass")' in report.findings[0].fix
    assert "first stage that differs is the predictor" in report.summary
    assert dy2lab.debug(models.Softplus(threshold=20), create_batch(), mode="predictor").verdict == "match"


def test_pass_that_raises_is_found():
    report = dy2lab.debug(models.BiasOnLastAxis(), create_batch(2, 4, 8, 8), mode="predictor")
    assert (report.verdict, list_findings(report)) == ("failed", [("predictor-pass", "y = y + self.bias")])
    assert 'config.delete_pass("conv2d_bias_fuse_pass")' in report.findings[0].fix


def test_conversion_fault_is_not_attributed_to_the_predictor():
    report = dy2lab.debug(models.Counting(), create_batch(), mode="predictor")
    assert list_findings(report) == [("frozen-value", "self.calls += 1")]


def test_amplified_rounding_error_is_no_fault():
    report = dy2lab.debug(models.cancels, create_batch(16, 64), create_batch(64, 64), mode="predictor")
    assert report.verdict == "match"


# The user's own files


@pytest.mark.parametrize("mode", [None, "predictor"])
def test_correct_files_match_and_are_not_modified(save_model, tmp_path, mode):
    model = set_eval_mode(models.Net())
    prefix = save_model(set_eval_mode(models.Net(), model))
    before = {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in tmp_path.iterdir()}
    report = dy2lab.debug(model, create_batch(), exported=prefix, mode=mode)
    assert (report.verdict, report.findings, report.mode) == ("match", (), mode or "export")
    assert "other sizes" in report.summary and "hidden = self.body(x)" in collect_op_lines(report)
    assert before == {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in tmp_path.iterdir()}


def test_weights_that_were_never_loaded_are_named(save_model):
    model, other = set_eval_mode(models.Net()), set_eval_mode(models.Net())
    other.body.set_state_dict(model.body.state_dict())
    report = dy2lab.debug(model, create_batch(), exported=save_model(other))
    assert (report.verdict, list_findings(report)) == ("diverged", [("weights", "logits = self.head(hidden)")])
    assert "`head.weight`" in report.findings[0].message and "body" not in report.findings[0].message


@pytest.mark.parametrize(
    "change, line, expected_text",
    [
        ({"activation": paddle.nn.functional.gelu}, "hidden = self.activation(hidden)", "`gelu`"),
        ({"gain": 3.0}, "return logits * self.gain", "3.0 as saved"),
    ],
)
def test_program_mismatch_is_located(save_model, change, line, expected_text):
    model = set_eval_mode(models.Net())
    report = dy2lab.debug(model, create_batch(), exported=save_model(set_eval_mode(models.Net(**change), model)))
    assert (report.verdict, list_findings(report)) == ("diverged", [("program-mismatch", line)])
    assert expected_text in report.findings[0].message


def test_files_that_match_only_at_the_given_size_diverge(save_model):
    report = dy2lab.debug(models.column_means, create_batch(), exported=save_model(models.halved_column_sums))
    assert report.verdict == "diverged" and "an input of ours" in report.findings[0].message


def test_pruned_files_match(save_model):
    model, spec = models.TwoHeads(), [*SPEC, InputSpec([None, 4], "float32", "label")]
    prefix = save_model(set_eval_mode(models.TwoHeads(), model), spec, output_spec=[0], input_names_after_prune=["x"])
    report = dy2lab.debug(model, create_batch(), create_batch() + 1, exported=prefix)
    assert (report.verdict, report.findings) == ("match", ())


def test_invalid_files_and_options_raise(save_model, tmp_path):
    model = set_eval_mode(models.Net())
    prefix = save_model(set_eval_mode(models.Net(), model))
    shutil.copy(prefix + ".json", tmp_path / "bare.json")
    (tmp_path / "old.pdmodel").write_bytes(b"\n")
    for expected_text, args, options in [
        ("Paddle 2's format", [create_batch()], {"exported": tmp_path / "old"}),
        (r"bare\.pdiparams is missing", [create_batch()], {"exported": tmp_path / "bare"}),
        ("no saved model", [create_batch()], {"exported": os.path.join(tmp_path, "none")}),
        (r"do not fit.*float32\[2, 5\]", [create_batch(2, 5)], {"exported": prefix}),
        ("takes the tensors", [], {"exported": prefix}),
        ("not with 'sot'", [create_batch()], {"exported": prefix, "mode": "sot"}),
        ("must be the path", [create_batch()], {"exported": True}),
        ("list of positions", [create_batch()], {"output_spec": ["y"]}),
        ("for inference", [create_batch()], {"mode": "export", "grad": True}),
        ("isolate=False", [create_batch()], {"mode": "predictor", "isolate": False}),
        ("must be one of", [create_batch()], {"mode": "tensorrt"}),
    ]:
        with pytest.raises(Dy2labError, match=expected_text):
            dy2lab.debug(model, *args, **options)
