"""`reference=`: the edited model must give the eager results of the model before the edit."""

import importlib
import sys

import dy2lab
import pytest

SOURCE = """
    def original(x, gain=2.0):
        y = x * gain + 1
        y.scale_(3.0)
        return y.tanh(), 1
    def correct_edit(x, gain=2.0):
        y = x * gain
        y = y + 1
        y = y * 3.0
        return y.tanh(), 1
    def wrong_edit(x, gain=2.0):
        y = x * gain
        y = y + 1
        y = y * 0.3  # <-
        return y.tanh(), 1
    def other_structure(x, gain=2.0):
        return ((x * gain + 1) * 3.0).tanh()
"""


def test_edit_is_compared_with_model_report_and_archive(write_model, tmp_path):
    model = write_model(SOURCE, "builtin")
    x = model.paddle.to_tensor([-0.6, -0.4, -0.5])
    report = dy2lab.debug(model.original, x, search_timeout=0)
    report.save(tmp_path / "before.dy2lab")
    for reference in (model.original, report, dy2lab.load(tmp_path / "before.dy2lab")):
        assert dy2lab.debug(model.correct_edit, x, reference=reference).verdict == "match"
        edited_report = dy2lab.debug(model.wrong_edit, x, reference=reference)
        (finding,) = edited_report.findings
        assert (edited_report.verdict, finding.cause, [finding.line]) == ("diverged", "reference", model.MARKED)
    assert dy2lab.debug(model.other_structure, x, reference=report).verdict == "diverged"


def test_reference_that_does_not_fit_raises(write_model, tmp_path):
    model = write_model(SOURCE, "builtin")
    x = model.paddle.ones([2])
    report = dy2lab.debug(model.correct_edit, x, 2.0)
    report.save(tmp_path / "redacted.dy2lab", values=False)
    for options, expected_message in (
        ({"reference": "before.dy2lab"}, "got a value of type str"),
        ({"reference": lambda: None}, "fails in call 1.\nTypeError"),
        ({"reference": dy2lab.load(tmp_path / "redacted.dy2lab")}, "holds no eager results"),
        ({"reference": report, "inputs": [(x * 2, 2.0)]}, "other arguments in call 1"),
        ({"reference": report, "inputs": [(x, 3.0)]}, "other arguments in call 1"),
        ({"reference": report, "inputs": [(x, 2.0)] * 3}, "no call 3"),
    ):
        with pytest.raises(dy2lab.Dy2labError, match=expected_message):
            dy2lab.debug(model.correct_edit, **{"inputs": [(x, 2.0)], **options})


LAYER_SOURCE = """
import paddle
class Net(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.linear = paddle.nn.Linear(3, 3)
    def forward(self, x):
        y = self.linear(x)
        {}
"""


@pytest.mark.paddle
def test_reference_from_edited_file_is_compared_at_other_sizes(tmp_path, monkeypatch):
    """The first version cannot be converted, and the second is right only at the user's batch size."""
    import paddle

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def import_version(statement):
        (tmp_path / "edited_net.py").write_text(LAYER_SOURCE.format(statement))
        importlib.invalidate_caches()
        module = importlib.import_module("edited_net")
        del sys.modules["edited_net"]
        paddle.seed(0)
        return module.Net()

    x, options = paddle.ones([2, 3]), {"input_spec": [paddle.static.InputSpec([None, 3])], "mode": "export"}
    original = import_version("return y / len(x.tolist())")
    failed_report = dy2lab.debug(original, x, search_timeout=0, **options)
    assert failed_report.verdict == "failed"
    edited = import_version("return y / 2")
    assert dy2lab.debug(edited, x, reference=failed_report, **options).verdict == "match"
    assert "generated input" in dy2lab.debug(edited, x, reference=original, **options).findings[0].message
    edited.linear.bias.set_value(paddle.ones([3]))
    assert "set_state_dict" in dy2lab.debug(edited, x, reference=failed_report, **options).findings[0].fix
