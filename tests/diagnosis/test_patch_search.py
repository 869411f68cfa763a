"""One run finds every fault: each is patched, or replaced by its eager values, and the model is converted again."""

import io
import re
import shutil

import dy2lab
import numpy as np
import pytest
from dy2lab.core.source.line_matching import LineMap, merge_texts
from dy2lab.core.source.unified_diff import apply_diff
from dy2lab.notebook_ext import progress

# Each fault hides the next: conversion stops at it, or the next one reads its result.
PATCHABLE_SOURCE = """
    def forward(x):
        if 0 < x.sum() < 100:  # <-
            x = x * 2
        for gain in [2.0, 3.0]:
            x = x * gain
            if x.sum() > 1000:  # <-
                break
        y = x + 1
        y.add_(x)  # <-
        return y
"""
MIXED_SOURCE = """
    import itertools
    counter = itertools.count(1)
    def forward(x):
        y = x * 2
        y.add_(x)  # <-
        z = y * next(counter)  # <-
        z.scale_(3.0)  # <-
        return z + 1
"""
COUNTERS_SOURCE = """
    import itertools
    first, second = itertools.count(1), itertools.count(1)
    def forward(x):
        y = x * next(first)  # <-
        z = y + next(second)  # <-
        return z
"""


def list_fault_lines(report):
    return [finding.line for finding in report.findings if finding.fault]


@pytest.mark.paddle
def test_patches_of_hidden_faults_apply_together(write_model, load_file, tmp_path):
    model = write_model(PATCHABLE_SOURCE)
    paddle = model.paddle
    report = dy2lab.debug(model.forward, paddle.ones([2]))
    assert (report.verdict, list_fault_lines(report)) == ("failed", model.MARKED), str(report)
    assert not any(finding.has_partial_patch for finding in report.findings)
    (patch,) = {finding.patch for finding in report.findings}
    apply_diff(patched_path := shutil.copy(model.__file__, tmp_path / "patched.py"), patch)
    converted = paddle.jit.to_static(load_file(patched_path).forward, full_graph=True)
    for value in (-1.0, 1.0, 400.0):
        np.testing.assert_allclose(converted(paddle.full([2], value)), model.forward(paddle.full([2], value)))


@pytest.mark.paddle
def test_search_continues_past_fault_without_patch(write_model, load_file, tmp_path):
    model = write_model(MIXED_SOURCE)
    report = dy2lab.debug(model.forward, model.paddle.ones([2]))
    assert list_fault_lines(report) == model.MARKED, str(report)
    assert [finding.has_partial_patch for finding in report.findings] == [True, False, True]
    assert report.findings[1].patch is None and 'gives "match"' not in str(report)
    apply_diff(patched_path := shutil.copy(model.__file__, tmp_path / "patched.py"), report.findings[0].patch)
    patched_report = dy2lab.debug(load_file(patched_path).forward, model.paddle.ones([2]))
    assert [finding.cause for finding in patched_report.findings] == ["frozen-value"]


@pytest.mark.paddle
@pytest.mark.parametrize(
    "source",
    [
        pytest.param(
            """
            import itertools, zlib
            counter = itertools.count(1)
            def compute_checksum(x):
                checksum = zlib.crc32(x.numpy().tobytes()) % 7  # <-
                return x + checksum
            def forward(x):
                for _ in range(2):
                    x = compute_checksum(x)
                if x.sum() > 0:
                    y = x * 2
                else:
                    raise KeyError(x.shape)  # <-
                return y * next(counter)  # <-
            """,
            id="statement_in_callee_and_condition",
        ),
        pytest.param(
            """
            def forward(x):
                indices = set()
                for index in range(2):
                    if x[index] * x.shape[0] > 2.5 * index:
                        indices.add(index)  # <-
                return x / len(indices)
            """,
            id="dropped_write_causes_no_second_fault",
        ),
    ],
)
def test_eager_values_replace_statements_without_patch(write_model, source):
    model = write_model(source)
    report = dy2lab.debug(model.forward, inputs=[(model.paddle.ones([2]),), (model.paddle.ones([3]),)])
    assert list_fault_lines(report) == model.MARKED, str(report)


@pytest.mark.paddle
def test_search_timeout_does_not_change_verdict(write_model):
    model = write_model(PATCHABLE_SOURCE)
    report = dy2lab.debug(model.forward, model.paddle.ones([2]), search_timeout=0)
    assert (report.verdict, list_fault_lines(report), report.findings[0].patch) == ("failed", model.MARKED[:1], None)
    assert any("`search_timeout` of 0 s" in note for note in report.notes)
    with pytest.raises(dy2lab.Dy2labError, match="search_timeout"):
        dy2lab.debug(model.forward, model.paddle.ones([2]), search_timeout=-1)


def test_findings_are_shown_before_search_ends(write_model, monkeypatch):
    model, stream, lines_by_stage = write_model(COUNTERS_SOURCE, "builtin"), io.StringIO(), {}
    monkeypatch.setattr(progress, "MIN_LOGGED_SECONDS", 0)
    monkeypatch.setattr(progress.sys, "stderr", stream)
    monkeypatch.setattr(
        progress.Progress, "__call__", lambda self, stage: lines_by_stage.setdefault(stage, self.format_text())
    )
    token = progress.case_label.set("net.py")
    report = dy2lab.debug(model.forward, model.paddle.ones([2]))
    progress.case_label.reset(token)
    lines = re.findall(r"(?m)^net.py: fault \d: model_0.py, line (\d+): ", stream.getvalue())
    assert list(map(int, lines)) == list_fault_lines(report) == model.MARKED
    assert lines_by_stage["looking for the next fault"].endswith(f"line {model.MARKED[0]}: frozen-value")


def test_line_map_ignores_indentation():
    line_map = LineMap("a\nb\nc\nd\n", "new\na\n    b\nC\nd\n")
    assert [line_map.get_old_line(line) for line in range(1, 6)] == [1, 1, 2, 3, 4]
    assert line_map.list_changed_old_lines() == [1, 3]
    assert [line for line in range(1, 6) if line_map.is_changed(line)] == [1, 4]


@pytest.mark.parametrize("second, expected", [("a\nb\nC\nD", "A\nb\nC\nD"), ("x\nb\nc", None)])
def test_texts_merge_unless_changes_overlap(second, expected):
    assert merge_texts("a\nb\nc", "A\nb\nc", second) == expected
