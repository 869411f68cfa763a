import dy2lab
import numpy as np
import pytest
from dy2lab import mini as paddle
from dy2lab.core.base.errors import Dy2labError
from dy2lab.core.diagnosis.stages.predictor import find_faulty_items, parse_pass_log
from mode_checks import list_findings


class Net(paddle.nn.Layer):
    def __init__(self, is_counting):
        super().__init__()
        self.fc, self.drop = paddle.nn.Linear(4, 3), paddle.nn.Dropout(0.5)
        self.is_counting, self.calls = is_counting, 1

    def forward(self, x, label):
        if self.is_counting:
            self.calls += 1
        y = self.drop(self.fc(x)) * self.calls
        return {"y": y, "loss": (y - label["b"] * 2 - label["a"]).mean()}


def create_arguments():
    x, a, b = (paddle.to_tensor(np.random.default_rng(n).random((2, n), "float32")) for n in (4, 3, 1))
    return x, {"b": b, "a": a}


@pytest.mark.parametrize("pruning", [{}, {"output_spec": [1], "input_names_after_prune": ["x"]}])
def test_the_built_in_engine_exports(pruning):
    report = dy2lab.debug(Net(is_counting=False), *create_arguments(), mode="export", **pruning)
    assert (report.verdict, report.engine) == ("match", "built-in")
    assert "eval mode" in " ".join(report.notes)


def test_builtin_export_fault_is_diagnosed():
    report = dy2lab.debug(Net(is_counting=True), *create_arguments(), mode="export")
    assert (report.verdict, list_findings(report)) == ("diverged", [("frozen-value", "self.calls += 1")])


@pytest.mark.parametrize("options", [{"mode": "sot"}, {"mode": "predictor"}, {"exported": "model"}])
def test_builtin_engine_rejects_options_that_require_paddle(options):
    with pytest.raises(Dy2labError, match="real Paddle"):
        dy2lab.debug(Net(is_counting=False), *create_arguments(), **options)


@pytest.mark.parametrize("faulty_passes", [{"p3"}, {"p0"}, {"p9"}, {"p3", "p7"}, {"p0", "p1", "p9"}])
def test_search_finds_minimal_set_of_passes(faulty_passes):
    passes = {f"p{index}": index == 3 for index in range(10)}
    assert set(find_faulty_items(passes, faulty_passes.issubset)) == faulty_passes
    assert find_faulty_items(passes, lambda names: False) == ()


def test_pass_log_shows_which_passes_changed_the_program_or_crashed():
    dumps = [("before", "a", "add"), ("after", "a", "add"), ("before", "b", "add"), ("after", "b", "fc")]
    dumps.append(("before", "c", "fc"))
    log = "".join(
        f"  IRPrinting on builtin.module {moment} {name} pass\n{{\n  {op}\n}}\n" for moment, name, op in dumps
    )
    assert parse_pass_log(log.splitlines()) == {"a": False, "b": True, "c": True}
