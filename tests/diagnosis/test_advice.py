"""Each fix that a rule suggests is followed, and the model then matches."""

import os
import subprocess
import sys

import dy2lab
import pytest
from advice_cases import CASES, FOLLOWED_BY_COUNTERPART, FOLLOWED_BY_PATCH
from dy2lab.core.diagnosis import advice
from dy2lab.core.engines.workers.backend import WorkerBackend

pytestmark = pytest.mark.paddle
PRELUDE = "\npaddle.seed(0); x, options = paddle.to_tensor([1.0, 2.0, 4.0]), {}"
FOLLOWED_BY_OWN_TEST = {"RENAME_FILE", "ENABLE_PIR", "INCREASE_TIMEOUT"}


def debug_model(model):
    return dy2lab.debug(model.f, search_timeout=0, **{"inputs": [(model.x,)], **model.options})


def test_every_fix_has_a_test():
    tested_names = {*FOLLOWED_BY_COUNTERPART.values(), *FOLLOWED_BY_PATCH.values(), *FOLLOWED_BY_OWN_TEST}
    assert tested_names | {case.advice for case in CASES} == set(filter(str.isupper, vars(advice)))


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.advice}-{case.cause}")
def test_followed_advice_matches(case, write_model, has_advice, monkeypatch):
    # Confirming a crash in a spawned worker costs an import of Paddle.
    monkeypatch.setattr(WorkerBackend, "retry_without_fork", lambda *_: None)
    model = write_model(PRELUDE + case.source)
    report = debug_model(model)
    finding = report.findings[0]
    assert (finding.cause, has_advice(finding, case.advice)) == (case.cause, True), str(report)
    assert finding.evidence in ("experiment", "recording")
    assert not model.MARKED or [finding.line] == model.MARKED, str(report)
    source = case.source
    for old_text, new_text in case.replacements.items():
        assert old_text in source
        source = source.replace(old_text, new_text)
    report = debug_model(write_model(PRELUDE + source))
    assert (report.verdict, report.findings) == ("match", ()), str(report)


DOUBLING_SOURCE = "import paddle\n\n\ndef f(x):\n    return x.tanh() * 2\n"


@pytest.mark.skipif(sys.platform != "linux", reason="other file systems reject a name that is not UTF-8")
def test_renamed_file_matches(tmp_path, load_file, has_advice):
    path = tmp_path / os.fsdecode("网络.py".encode("gbk"))
    path.write_text(DOUBLING_SOURCE)
    model = load_file(path)
    finding = dy2lab.debug(model.f, model.paddle.ones([2]), search_timeout=0).findings[0]
    assert (finding.cause, has_advice(finding, "RENAME_FILE")) == ("file-path", True)
    model = load_file(path.rename(tmp_path / "net.py"))
    assert dy2lab.debug(model.f, model.paddle.ones([2])).verdict == "match"


def test_export_matches_without_old_ir_flag(tmp_path, load_file):
    path = tmp_path / "net.py"
    call = "dy2lab.debug(f, paddle.ones([2]), mode='export', search_timeout=0)"
    path.write_text(
        f"{DOUBLING_SOURCE}\nimport dy2lab\nreport = {call}\nprint(*(item.fix for item in report.findings))"
    )
    environment = os.environ | {"FLAGS_enable_pir_api": "0"}
    assert advice.ENABLE_PIR in subprocess.check_output([sys.executable, path], env=environment, text=True)
    assert load_file(path).report.verdict == "match"


def test_slow_model_matches_with_longer_timeout(write_model, has_advice):
    model = write_model("\nimport time\ndef f(x):\n    time.sleep(0.5 * paddle.in_dynamic_mode())\n    return x * 2")
    assert has_advice(dy2lab.debug(model.f, model.paddle.ones([2]), timeout=0.5).findings[0], "INCREASE_TIMEOUT")
    assert dy2lab.debug(model.f, model.paddle.ones([2]), timeout=300).verdict == "match"


def test_corrected_input_spec_matches(write_model):
    model = write_model("\ndef f(x):\n    return x.tanh().reshape([x.shape[0], 1])")
    x = model.paddle.ones([3])
    report = dy2lab.debug(model.f, x, input_spec=[model.InputSpec([2])], mode="export", search_timeout=0)
    suggested_spec = eval(report.findings[0].fix.split("`")[1], vars(model))
    assert dy2lab.debug(model.f, x, input_spec=[suggested_spec], mode="export").verdict == "match"
