import dataclasses
import errno
import gc
import io
import json
import shutil
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dy2lab
import ml_dtypes
import numpy as np
import psutil
import pytest
from archive_samples import SAMPLE, build_report, read_report_and_values, read_sample_members
from dy2lab import mini as paddle
from dy2lab.core.base.causes import Cause
from dy2lab.core.ir.serialize import serialize_program
from dy2lab.core.recording.store import encode_number_key
from dy2lab.core.report.archive import save_report
from dy2lab.core.report.visible_source import omit_unrelated_source


class Drifting(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.fc, self.calls = paddle.nn.Linear(3, 3), 0

    def forward(self, x: paddle.Tensor):
        self.calls += 1
        y, 名字 = self.fc(x), "文"
        while y.abs().sum() < 20:
            y = y * 2
        if self.calls > 100:
            y = y + len(名字)
        return {"y": y * self.calls, "nan": y / 0 * 0}


def save_and_load(report, path):
    report.save(path)
    return dy2lab.load(path)


def assert_same_array(actual, expected):
    if expected is None:
        assert actual is None
        return
    assert type(actual) is np.ndarray
    assert (actual.dtype, actual.shape, actual.tobytes()) == (expected.dtype, expected.shape, expected.tobytes())


@pytest.mark.parametrize("budget", [1 << 20, 0])
def test_round_trip_preserves_every_field(tmp_path, budget):
    report = dy2lab.debug(Drifting(), paddle.ones([2, 3]), budget=budget)
    loaded = save_and_load(report, tmp_path / "报告 1.dy2lab")
    assert report.findings and report.conversions and report.programs
    for field in dataclasses.fields(report):
        if field.name not in ("programs", "stepper", "arrays"):
            assert getattr(loaded, field.name) == getattr(omit_unrelated_source(report), field.name), field.name
    assert list(map(serialize_program, loaded.programs)) == list(map(serialize_program, report.programs))
    for after, before in zip(loaded.steps, report.steps, strict=True):
        assert_same_array(after.dygraph, before.dygraph)
        assert_same_array(after.static, before.static)
    assert (str(loaded), loaded.to_dict()) == (str(report), report.to_dict())
    assert loaded.graph.to_dot() == report.graph.to_dot()
    assert loaded.stepper is None


@pytest.mark.parametrize("cause, expected", [(Cause.FROZEN_VALUE, "frozen-value"), ("later-cause", "later-cause")])
def test_cause_is_serialized_as_a_string(tmp_path, cause, expected):
    sample = dy2lab.load(SAMPLE)
    report = dataclasses.replace(sample, findings=(dataclasses.replace(sample.findings[0], cause=cause),))
    loaded = save_and_load(report, tmp_path / "a")
    for actual in (loaded.findings[0].cause, report.to_dict()["findings"][0]["cause"]):
        assert (type(actual), actual) == (str, expected)
    assert f": {expected}\n" in str(report)


def test_round_trip_preserves_dtypes_and_shapes(tmp_path):
    dtypes = [bool, "uint8", "uint16", "int64", "float16", ml_dtypes.bfloat16, "float32", "float64", "complex64"]
    dtypes.append(ml_dtypes.float8_e4m3fn)
    random = np.random.default_rng(0)
    shapes = [(), (), (0, 3), (3, 2), (3, 2), (300, 300)]
    arrays = [np.asarray(random.uniform(0, 9, shape)).astype(dtype) for dtype in dtypes for shape in shapes]
    arrays += [array.T for array in arrays] + [np.array([np.nan, -np.inf, -0.0])]
    for step, array in zip(save_and_load(build_report(arrays), tmp_path / "a").steps, arrays, strict=True):
        assert_same_array(step.dygraph, array)


def test_round_trip_preserves_numbers_and_omitted_values(tmp_path):
    numbers = [True, -3, 0.1, float("inf"), 1 - 2j, 10**30]
    *steps, omitted_step = save_and_load(build_report([*map(encode_number_key, numbers), None]), tmp_path / "a").steps
    assert [repr(step.dygraph.item()) for step in steps] == list(map(repr, numbers))
    assert (omitted_step.dygraph, omitted_step.left.text) == (None, "7")


def test_small_values_are_packed_into_few_members(tmp_path):
    loaded = save_and_load(build_report(list(np.arange(200_000.0).reshape(-1, 2))), tmp_path / "a")
    with ThreadPoolExecutor(4) as threads:
        first_elements = threads.map(lambda step: step.dygraph[0], loaded.steps[::97])
    assert (len(loaded.steps), list(first_elements)) == (100_000, list(range(0, 200_000, 2 * 97)))
    with zipfile.ZipFile(tmp_path / "a") as archive:
        assert len(archive.namelist()) < 20


def test_read_returns_a_copy():
    step = dy2lab.load(SAMPLE).steps[0]
    step.dygraph[0] = 99
    assert step.dygraph.tolist() == [1, 2]


@pytest.mark.parametrize("like_windows", [False, True])
def test_loaded_report_is_readable_after_overwrite(tmp_path, monkeypatch, like_windows):
    path, replace = Path(shutil.copy(SAMPLE, tmp_path)), Path.replace

    def replace_unless_open(temporary_path, destination):
        if str(destination) in [file.path for file in psutil.Process().open_files()]:
            raise PermissionError(errno.EACCES, "Access is denied")
        return replace(temporary_path, destination)

    if like_windows:
        monkeypatch.setattr(Path, "replace", replace_unless_open)
    first = dy2lab.load(path)
    second = save_and_load(dy2lab.load(path), path)
    third = save_and_load(build_report([np.zeros(2, "float32")]), path)
    assert [report.steps[-1].dygraph.tolist() for report in (first, second, third)] == [[2, 4], [2, 4], [0, 0]]


def test_the_file_is_closed_with_the_last_report(tmp_path):
    path = shutil.copy(SAMPLE, tmp_path)
    report = dy2lab.load(path)
    assert path in [file.path for file in psutil.Process().open_files()]
    del report
    gc.collect()
    assert path not in [file.path for file in psutil.Process().open_files()]


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    def raise_disk_full(*args, **kwargs):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = tmp_path / "a"
    path.write_text("old")
    monkeypatch.setattr(np.lib.format, "write_array", raise_disk_full)
    with pytest.raises(dy2lab.Dy2labError, match="Cannot write .*a: No space left"):
        dy2lab.load(SAMPLE).save(path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


@pytest.mark.parametrize("name", ["missing/a", "."])
def test_unwritable_path_raises(tmp_path, name):
    with pytest.raises(dy2lab.Dy2labError, match="Cannot write"):
        dy2lab.load(SAMPLE).save(tmp_path / name)


def test_values_false_writes_no_arrays(tmp_path):
    save_report(dy2lab.load(SAMPLE), tmp_path / "a", values=False)
    report, values = read_report_and_values(tmp_path / "a")
    assert set(values) == {(None, None)} and not any(step.note or step.left.text for step in report.steps)
    assert (report.steps[-1].status, report.steps[-1].left.shape) == ("differs", (2,))
    assert "without values" in report.notes[-1]
    with zipfile.ZipFile(tmp_path / "a") as archive:
        assert not [name for name in archive.namelist() if name.endswith(".npy")]


def test_the_sample_opens_without_paddle(tmp_path):
    script = "import sys; sys.modules['paddle'] = None; import dy2lab; dy2lab.load(sys.argv[1]).to_html('page.html')"
    subprocess.run([sys.executable, "-c", script, SAMPLE], cwd=tmp_path, check=True)
    assert "frozen-value" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_sample_has_expected_content():
    report = dy2lab.load(SAMPLE)
    [finding], last, half = report.findings, report.steps[-1], report.steps[2].static
    assert (report.verdict, report.engine, finding.cause) == ("diverged", "Paddle 3.3.1", "frozen-value")
    assert report.sources[finding.file].get_line(finding.line).strip() == "self.step += 1"
    assert (last.dygraph.tolist(), last.static.tolist()) == ([2, 4], [1, 2])
    assert (half.dtype, half.tolist()) == (ml_dtypes.bfloat16, [1, 2])
    assert [hint.target for hint in report.conversions[0].removed_hints] == ["x", "forward"]
    assert (finding.evidence, report.stages, last.graph_link) == (None, (), None) and "recording" not in str(report)
    assert "if" in [op.kind for op in report.graph.ops]


def test_archive_is_readable_without_dy2lab():
    contents = read_sample_members()
    steps, packs = json.loads(contents["steps.json"]), json.loads(contents["values.json"])
    key = steps["sides"][steps["columns"]["left"][-1]]["key"]
    assert np.load(io.BytesIO(contents["values/0.npy"]))[packs[0]["keys"].index(key)].tolist() == [2, 4]
