"""The predictor is configured by the user's function, and fed as a deployment script feeds it."""

import threading

import dy2lab
import pytest
from dy2lab import Dy2labError
from mode_checks import list_findings

paddle = pytest.importorskip("paddle")
models = pytest.importorskip("mode_models")
pytestmark = [pytest.mark.paddle, pytest.mark.filterwarnings("ignore::UserWarning")]


def debug_softplus(configure):
    paddle.seed(0)
    return dy2lab.debug(models.Softplus(threshold=1), paddle.randn([3, 4]), configure_predictor=configure)


def return_input(x):
    return x, x * 2


def return_complex(x):
    return paddle.complex(x, x * 2)


def test_setting_removes_the_fault_of_the_default_configuration():
    lock = threading.Lock()  # a forked worker needs no pickling

    def configure(config):
        with lock:
            assert isinstance(config, paddle.inference.Config) and config.onednn_enabled()
            config.disable_onednn()

    report = debug_softplus(configure)
    assert (report.mode, report.verdict) == ("predictor", "match")


def test_spawned_worker_receives_the_function(monkeypatch):
    monkeypatch.setenv("DY2LAB_START_METHOD", "spawn")
    name = "onednn_placement_pass"
    assert debug_softplus(lambda config: config.delete_pass(name)).verdict == "match"


def test_setting_that_raises_is_found_at_its_line():
    def configure(config):
        if config.onednn_enabled():
            config.disable_onednn()
        config.enable_memory_optim()
        config.switch_ir_optim(True)

    report = debug_softplus(configure)
    assert (report.verdict, list_findings(report)) == ("failed", [("predictor", "config.enable_memory_optim()")])
    assert report.findings[0].fix == "Remove `config.enable_memory_optim`."


def test_pass_bisection_starts_from_the_settings():
    """With the first pass deleted by the user, only the second remains to be found."""

    class TwoFaults(models.BiasOnLastAxis):
        def forward(self, x):
            return paddle.nn.functional.softplus(super().forward(x).flatten(1) * 3, threshold=1)

    paddle.seed(0)
    report = dy2lab.debug(
        TwoFaults(),
        paddle.randn([2, 4, 8, 8]),
        configure_predictor=lambda config: config.delete_pass("conv2d_bias_fuse_pass"),
    )
    assert (report.verdict, report.findings[0].cause) == ("diverged", "predictor-pass")
    assert report.findings[0].fix == 'Add `config.delete_pass("onednn_placement_pass")`.'


def test_failure_of_input_handles_is_reported():
    report = dy2lab.debug(return_input, paddle.ones([2]), mode="predictor")
    assert (report.verdict, list_findings(report)) == ("failed", [("predictor", "return x, x * 2")])
    assert "returns its input `x`" in report.findings[0].message and "run(tensors)" in report.findings[0].fix


def test_dtype_that_handles_lack_is_passed_as_a_tensor():
    assert dy2lab.debug(return_complex, paddle.ones([2]), mode="predictor").verdict == "match"


@pytest.mark.parametrize(
    "configure, expected_text",
    [
        (lambda config: config.enable_warp_drive(), "(?s)`configure_predictor` raised AttributeError.*warp_drive"),
        (lambda config: config.set_prog_file("other.json"), "must not set the model's files"),
        (lambda config: paddle.inference.Config(), "must change the `Config` that it receives"),
    ],
)
def test_invalid_function_is_rejected(configure, expected_text):
    with pytest.raises(Dy2labError, match=expected_text):
        debug_softplus(configure)
