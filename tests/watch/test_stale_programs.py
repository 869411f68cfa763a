"""A program that is out of date is found at the call after the change, and at the line that reads the value."""

import sys

import dy2lab
import numpy as np
import pytest
from dy2lab.core.source.unified_diff import apply_diff

pytestmark = pytest.mark.paddle

MODEL = """
SHIFT = 0.0

def shift(x):
    return x + SHIFT  # SHIFT

class Net(nn.Layer):
    def __init__(self):
        super().__init__()
        self.encoder, self.head = nn.Linear(4, 4), nn.Linear(4, 4)
        self.norm, self.dropout = nn.BatchNorm1D(4), nn.Dropout(0.1)
        self.register_buffer("scale", paddle.ones([1]))
        self.temperature, self.options, self.mask = 1.0, {"margin": 0.5, "step": 0}, np.ones(4, "float32")
        self.encoder.weight.stop_gradient = True
        self.class_weights = [1.0] * 1000

    def forward(self, x):
        x = self.encoder(x)  # encoder
        x = self.norm(x.tanh())  # norm
        x = self.dropout(shift(x))  # dropout
        x = x * self.scale  # scale
        x = x * paddle.to_tensor(self.mask)  # mask
        x = self.head(x)
        x = x * self.class_weights[2]  # class_weights
        x = x / self.temperature  # temperature
        return (x - self.options["margin"]).square().mean()  # margin

def train(changes, is_static=True, full_graph=True, step_count=5):
    paddle.seed(0)
    model, losses = Net(), []
    optimizer = paddle.optimizer.SGD(0.1, parameters=model.parameters())
    if is_static:
        paddle.jit.to_static(model, full_graph=full_graph)
    for step in range(step_count):
        exec(changes.get(step, ""), globals(), {"model": model})
        loss = model(paddle.randn([6, 4]))
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        losses.append(loss.item())
    return losses
"""
# The change, the comment of the line that reads it, the cause, and a part of the message.
CHANGES = [
    ("global SHIFT; SHIFT = 2.0", "SHIFT", "frozen-value", "`SHIFT` was 0.0"),
    ("model.options['margin'] = 3", "margin", "frozen-value", "was 0.5 when the program was built, and is 3 now"),
    ("model.mask[0] = 0", "mask", "frozen-value", "is [0.0, 1.0, 1.0, 1.0] now"),
    ("model.class_weights[2] = 9.0", "class_weights", "frozen-value", "`self.class_weights` was [1.0, "),
    ("model.encoder.weight.stop_gradient = False", "encoder", "gradient", "`self.encoder.weight.stop_gradient`"),
    ("model.scale = model.scale * 2", "scale", "layer-state", "another `Tensor`"),
]


def watch_training(module, changes, **options):
    with dy2lab.watch_conversions() as reports:
        losses = module.train(changes, **options)
    (report,) = reports
    return report, losses


def get_line_comment(report, finding):
    return report.get_source_line(finding.file, finding.line).rpartition("# ")[2]


@pytest.mark.parametrize(("change", "comment", "cause", "text"), CHANGES, ids=[row[1] for row in CHANGES])
def test_changed_guard_is_reported(write_model, change, comment, cause, text):
    report, _ = watch_training(write_model(MODEL), {3: change})
    finding = report.findings[0]
    assert (report.verdict, get_line_comment(report, finding), finding.cause) == ("diverged", comment, cause), report
    assert text in finding.message and finding.evidence == "experiment"
    assert [(call.index, call.verdict) for call in report.checked_calls] == [
        (0, "match"),
        (1, "match"),
        (3, "diverged"),
    ]
    assert report.steps[finding.step].call == 3 and report.call_count == 5


def test_environment_variable_is_a_guard(write_model, monkeypatch):
    source = """
import os

@paddle.jit.to_static(full_graph=True)
def amplify(x):
    return x * float(os.getenv("DY2LAB_TEST_GAIN", 1))  # <-
"""
    module = write_model(source)
    with dy2lab.watch_conversions() as reports:
        for step in range(4):
            if step == 3:
                monkeypatch.setenv("DY2LAB_TEST_GAIN", "2")
            module.amplify(module.paddle.ones([2]))
    (finding,) = reports[0].findings
    assert [finding.line] == module.MARKED and "`os.environ['DY2LAB_TEST_GAIN']` was unset" in finding.message, reports


def test_harmless_changes_are_a_match(write_model):
    module = write_model(MODEL)
    logging = "model.options['step'] += 1; model.epoch = model.options['step']"
    changes = {
        1: logging,
        2: f"{logging}; model.scale.set_value(model.scale * 2)",
        3: "model.head.bias.trainable = False",
    }
    report, losses = watch_training(module, changes)
    assert report.verdict == "match", report
    assert [call.index for call in report.checked_calls] == [0, 1, 3]  # only the last change is that of a guard
    np.testing.assert_allclose(losses, module.train(changes, is_static=False), rtol=1e-5)


def test_patch_makes_the_converted_run_follow_the_eager_one(write_model, load_file):
    module, changes = write_model(MODEL), {2: "model.temperature = 2.5"}
    report, losses = watch_training(module, changes)
    expected = module.train(changes, is_static=False)
    assert not np.allclose(losses, expected, rtol=1e-3)
    (finding,) = report.findings
    step = report.steps[finding.step]
    np.testing.assert_allclose(step.static, step.dygraph * 2.5, rtol=1e-5)
    assert report.stepper(call=2) is not None
    apply_diff(finding.file, finding.patch)
    np.testing.assert_allclose(load_file(finding.file).train(changes), expected, rtol=1e-5)


def test_each_stale_guard_gets_a_finding_and_a_harmless_one_gets_none(write_model):
    changes = {1: "model.dropout.p = 0.5; model.head.bias.trainable = False", 3: "model.norm.eval()"}
    report, _ = watch_training(write_model(MODEL), changes)
    assert [get_line_comment(report, finding) for finding in report.findings] == ["dropout", "norm"], report
    assert [finding.cause for finding in report.findings] == ["frozen-value", "mode-switch"]


def test_program_from_before_the_watch_is_explained_by_the_values_at_the_call(write_model):
    module = write_model(MODEL)
    model, x = module.paddle.jit.to_static(module.Net(), full_graph=True), module.paddle.randn([6, 4])
    model(x)
    model.temperature = 4.0
    with dy2lab.watch_conversions() as reports:
        model(x)
        model.temperature = 8.0
    assert "was 1.0 when the program was built, and is 4.0 now" in reports[0].findings[0].message, reports


def test_fault_that_starts_late_is_found_at_its_first_call(write_model):
    source = """
class Warmup(nn.Layer):
    def __init__(self):
        super().__init__()
        self.step, self.warmup_step_count = 0, 70

    def forward(self, x):
        return x * (2 if self.step > self.warmup_step_count else 1)  # <-
"""
    module = write_model(source)
    model, x = module.paddle.jit.to_static(module.Warmup(), full_graph=True), module.paddle.ones([2])
    with dy2lab.watch_conversions() as reports:
        for model.step in range(80):
            model(x)
    (report,) = reports
    assert ([report.findings[0].line], report.checked_calls[-1].index) == (module.MARKED, 71), report
    assert len(report.checked_calls) < 25


def test_sot_compiles_again_for_an_attribute_of_the_model_but_not_of_a_paddle_layer(write_model):
    changes = {2: "model.temperature = 2.0", 4: "model.dropout.p = 0.5"}
    report, _ = watch_training(write_model(MODEL), changes, full_graph=False)
    assert report.mode == "sot" and [call.index for call in report.checked_calls if call.verdict != "match"] == [4]
    assert get_line_comment(report, report.findings[0]) == "dropout", report


@pytest.mark.skipif(sys.platform != "linux", reason="only a forked worker has the caller's cached programs")
@pytest.mark.parametrize(
    ("change", "comment", "text"),
    [
        ("model.temperature = 4.0", "temperature", "was 1.0 when the program was built, and is 4.0 now"),
        ("model.norm.eval()", "norm", "`self.norm.training` was True"),
    ],
)
def test_debug_gives_the_old_value_of_a_live_model(write_model, change, comment, text):
    module = write_model(MODEL)
    model, x = module.paddle.jit.to_static(module.Net(), full_graph=True), module.paddle.randn([6, 4])
    model(x)
    exec(change, {"model": model})
    report = dy2lab.debug(model, x)
    assert get_line_comment(report, report.findings[0]) == comment and text in report.findings[0].message, report
