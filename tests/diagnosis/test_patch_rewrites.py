"""Patches for the constructs of real models. Plain Paddle exports each patched file, and it is run on other inputs."""

import shutil
import sys
import textwrap

import dy2lab
import numpy as np
import pytest
from dy2lab.core.source.unified_diff import apply_diff

pytestmark = pytest.mark.paddle

# The user's input is small, so no `break` runs in it. Other inputs leave the loops early.
SOURCES = {
    "break_in_range_loop": """
        def forward(x, counts):
            states = []
            for _ in range(4):
                x, _ = x * 2, x + 1
                states.append(x)
                if paddle.stack(states).abs().sum() > 500:
                    break
            return paddle.stack(states, axis=1), states[-1]
    """,
    "break_before_rest_of_body": """
        def forward(x, counts):
            for gain in [2.0, 3.0, 4.0]:
                x = x * gain

                if x.abs().sum() > 500:
                    x = x / 2
                    break
                x = x + 1
            return x
    """,
    "break_with_list_and_cache": """
        def extend_cache(x, cache):
            cache["keys"] = x if "keys" not in cache else paddle.concat([cache["keys"], x], axis=1)
            return cache["keys"].sum(1, keepdim=True)
        def forward(x, counts):
            cache, tokens = {}, []
            for gain in (2.0, 1.0, 3.0):
                total = extend_cache(x * gain, cache)
                if int((total.abs().sum() > 500).astype("int64").item()) == 1:
                    break
                tokens.append(total)
            return paddle.concat(tokens, axis=-1), total
    """,
    "shape_check_that_raises": """
        def forward(x, counts):
            row_count, _ = x.shape
            scores = paddle.matmul(x, x, transpose_y=True)
            if scores.shape != [row_count, row_count]:
                raise ValueError(f"`scores` has the shape {scores.shape}")
            return scores
    """,
    "shape_comparison_that_selects": """
        def forward(x, counts):
            if x.shape[:1] == counts.shape:
                x = x * 2
            return x
    """,
    "list_of_ragged_items": """
        def forward(x, counts):
            groups = []
            for index in range(counts.shape[0]):
                groups += [x[: counts[index]] * 2]
            return paddle.concat(groups)
    """,
    "list_of_items_with_dynamic_size": """
        def forward(x, counts):
            groups = []
            for index in range(counts.shape[0]):
                groups.append(x[:, : counts[index] + 1])
            return paddle.concat(groups, axis=1) + 1
    """,
    "sum_of_list": """
        def forward(x, counts):
            terms = []
            for index in range(counts.shape[0]):
                terms.append(x * counts[index].astype("float32"))
            return paddle.add_n(terms)
    """,
    "cached_tensor": """
        class Net(nn.Layer):
            def __init__(self):
                super().__init__()
                self._positions = None
            def forward(self, x, counts):
                if self._positions is None or self._positions.shape[0] < x.shape[0]:
                    self._positions = paddle.arange(x.shape[0]).astype("float32")
                return x + self._positions[: x.shape[0]].unsqueeze(1)
        forward = Net()
        forward(paddle.ones([4, 3]), None)
    """,
    "cached_function": """
        import functools
        @functools.cache
        def make_positions(size):
            return paddle.arange(size).astype("float32")
        def forward(x, counts):
            return x + make_positions(3)
    """,
    "empty_slice": """
        def forward(x, counts):
            shifted = paddle.zeros_like(x)
            shifted[1:] = x[:-1].clone()
            return shifted
    """,
    "attribute_of_untaken_branch": """
        class Net(nn.Layer):
            def forward(self, x, counts, use_engine=False):
                if use_engine:
                    if self.engine:
                        return self.engine(x)
                return x * 2
        forward = Net()
    """,
    "list_rebound_after_early_return": """
        def forward(x, counts):
            rows = []
            for row in x:
                rows.append(row * 2)
            if counts.max() == 1:
                return x * 3
            rows = paddle.stack(rows)
            return rows + 1
    """,
}
UNUSED_INPUT_SOURCE = '''
    def forward(x, counts):
        """No output depends on `counts`."""
        return x.tanh()
'''


def make_spec(paddle):
    return [paddle.static.InputSpec([None, 3]), paddle.static.InputSpec([None], "int64")]


def make_arguments(paddle, row_count, scale, counts):
    return paddle.linspace(1, 2, 3 * row_count).reshape([row_count, 3]) * scale, paddle.to_tensor(counts)


def check_patch(original, report, load_file, tmp_path):
    """Assert that the patched model gives the original's eager results, both eagerly and in the report's mode."""
    paddle, finding = original.paddle, report.findings[0]
    assert finding.patch and not finding.has_partial_patch and finding.cause != "unknown", str(report)
    patched_path = shutil.copy(original.__file__, tmp_path / "patched.py")
    apply_diff(patched_path, finding.patch)
    cases = (1, 1.0, [1]), (2, 10.0, [0, 2]), (5, 6.0, [2, 1, 2]), (3, -1.0, [1, 1, 2])
    inputs = [make_arguments(paddle, *case) for case in cases]
    # Paddle sometimes crashes while it converts a correct loop, so the conversion runs in a worker.
    patched = load_file(patched_path).forward
    dy2lab.assert_same(patched, inputs=inputs, input_spec=make_spec(paddle), mode=report.mode)
    for arguments in inputs:
        expected, actual = (paddle.utils.flatten(model(*arguments)) for model in (original.forward, patched))
        for actual_tensor, expected_tensor in zip(actual, expected, strict=True):
            np.testing.assert_allclose(
                actual_tensor.numpy(), expected_tensor.numpy(), rtol=1e-5, strict=True, err_msg=finding.patch
            )


@pytest.mark.parametrize("name", SOURCES)
def test_patched_model_converts(write_model, load_file, tmp_path, name):
    original = write_model(SOURCES[name])
    arguments = make_arguments(original.paddle, 2, 1.0, [1, 2])
    report = dy2lab.debug(original.forward, *arguments, input_spec=make_spec(original.paddle))
    check_patch(original, report, load_file, tmp_path)


def test_unused_input_in_installed_package_is_patched_in_export_mode(load_file, tmp_path, monkeypatch):
    path = tmp_path / "site-packages" / "model_package" / "__init__.py"
    path.parent.mkdir(parents=True)
    path.write_text(source := "import paddle\n" + textwrap.dedent(UNUSED_INPUT_SOURCE))
    original = load_file(path)
    monkeypatch.setitem(sys.modules, "model_package", original)
    arguments = make_arguments(original.paddle, 2, 1.0, [1, 2])
    report = dy2lab.debug(original.forward, *arguments, input_spec=make_spec(original.paddle), mode="export")
    assert [(stage.name, stage.verdict) for stage in report.stages] == [
        ("eager", "match"),
        ("converted", "match"),
        ("saved", "failed"),
    ]
    check_patch(original, report, load_file, tmp_path)
    assert path.read_text() == source


def test_cache_of_input_data_is_not_bypassed(write_model):
    """Without the cache, each call would subtract its own mean. The user's repeated input does not show that."""
    model = write_model(
        """
        class Net(nn.Layer):
            def __init__(self):
                super().__init__()
                self.mean = None
            def forward(self, x):
                if self.mean is None or self.mean.shape[0] < x.shape[0]:
                    self.mean = x.mean(1, keepdim=True)
                return x - self.mean
        """
    )
    net, x = model.Net(), make_arguments(model.paddle, 2, 1.0, [1])[0]
    net(x)
    report = dy2lab.debug(net, x, input_spec=make_spec(model.paddle)[:1])
    assert report.verdict != "match" and not any(finding.patch for finding in report.findings), str(report)
