"""Faults in programs of a few lines. `# <-` marks the expected line of the finding."""

import dy2lab
import pytest

pytestmark = pytest.mark.paddle

FAULTS = {
    "walrus in a loop's condition": (
        "unsupported-syntax",
        """
        def f(x):
            while (n := x.sum()) < 20:  # <-
                x = x + 1
                if x.min() < -50:
                    continue
                x = x * 1.1
            return x + n
        """,
    ),
    "a parameter's data in a property": (
        "host-read",
        """
        class Net(nn.Layer):
            def __init__(self):
                super().__init__()
                self.weight = self.create_parameter([2])
            @property
            def total(self):
                return float(self.weight.numpy().sum())  # <-
            def forward(self, x):
                return x * self.total
        f = Net()
        """,
    ),
    "mismatch that no rule explains": (
        "unknown",
        """
        import sys
        def f(x):
            name_length = len(sys._getframe().f_code.co_filename)  # <-
            return x * name_length
        """,
    ),
    "API fault beside a harmless walrus and a harmless host read": (
        "unsupported-api",
        """
        def f(x):
            return (y := x.data) * float(x.sum())  # <-
        """,
    ),
    "API fault in an item of a list in a tensor loop": (
        "unsupported-api",
        """
        def f(x):
            items = []
            for _ in range(x.sum().astype("int64")):
                items.append(x.data)  # <-
            return paddle.stack(items)
        """,
    ),
    "API fault in a callee that only conversion reaches": (
        "unsupported-api",
        """
        def freeze(y):
            z = y + 1
            return z.data  # <-
        def f(x):
            y = x * 2
            if x.sum() < 0:
                half = y / 2
                y = freeze(half)
            return y
        """,
    ),
    "host read beside a constant of `datetime`": (
        "host-read",
        """
        import datetime
        def f(x):
            y = (x.cumsum().numpy().std() * datetime.timedelta(minutes=1).total_seconds())  # <-
            return x * y
        """,
    ),
    "`return` in a tensor loop": (
        "unsupported-syntax",
        """
        def f(x):
            while x.sum() < 50:
                x = x * 2
                if x.max() > 3:  # <-
                    return x
            return -x
        """,
    ),
    "store at a tensor index of -1": (
        "unsupported-api",
        """
        def f(x):
            y = x * 1
            y[x.sum().astype("int64") * 0 - 1] = x[0] * 5  # <-
            return y
        """,
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_finding_has_expected_line_and_cause(write_model, name):
    expected_cause, source = FAULTS[name]
    model = write_model(source)
    inputs = [(model.paddle.ones([row_count, 2]),) for row_count in (1, 2)]
    finding = dy2lab.debug(model.f, inputs=inputs, search_timeout=0).findings[0]
    assert (finding.evidence == "none") == (expected_cause == "unknown")
    assert finding.evidence == "experiment" or expected_cause != "unsupported-api"
    assert (finding.line, finding.cause) == (*model.MARKED, expected_cause)


def test_rank_mismatch_under_a_dynamic_size_is_a_branch_mismatch(write_model):
    model = write_model("\ndef f(x):\n    y = x.unsqueeze(1)\n    if x.shape[0] < 2:\n        y = x * 2\n    return y")
    report = dy2lab.debug(model.f, model.paddle.ones([3]), input_spec=[model.InputSpec([None])], search_timeout=0)
    assert report.findings[0].cause == "branch-mismatch"


def test_explicit_return_none_has_its_own_line(write_model):
    model = write_model("\ndef f(x):\n    if x.sum() < 0:\n        return None\n    else:\n        return x, x")
    assert "None at line 4" in dy2lab.debug(model.f, model.paddle.ones([3]), search_timeout=0).findings[0].message


def test_passing_repair_raises_the_evidence_to_an_experiment(write_model):
    model = write_model("\ndef f(x):\n    y = x * 1\n    y.add_(x)\n    return y")
    unverified, verified = (
        dy2lab.debug(model.f, model.paddle.ones([3]), search_timeout=seconds).findings[0] for seconds in (0, 300)
    )
    assert (unverified.cause, unverified.evidence, unverified.patch) == ("aliasing", "recording", None)
    assert (verified.cause, verified.evidence, bool(verified.patch)) == ("aliasing", "experiment", True)


def test_counter_in_tensor_loop_that_matches_in_first_call(engine, write_model):
    source = """
        import itertools
        counter = itertools.count(1)
        def f(x):
            total = x * 0
            while total.sum() < 5:
                step = x * next(counter)  # <-
                total = total + step
            return total
    """
    model = write_model(source, engine)
    finding = dy2lab.debug(model.f, model.paddle.ones([2]), search_timeout=0).findings[0]
    assert (finding.line, finding.cause) == (*model.MARKED, "frozen-value")


def test_message_gives_entry_count_of_oversized_spec(write_model):
    model = write_model("\ndef f(x):\n    return x\n")
    report = dy2lab.debug(model.f, model.paddle.ones([2]), input_spec=[model.InputSpec([2])] * 2)
    assert "`input_spec` has 2 entries, but the function takes 1 argument." in report.findings[0].message


def test_statement_that_fails_to_convert_has_eager_step(write_model):
    model = write_model("\ndef f(x):\n    y = x.tolist()[0]  # <-\n    return x * y\n")
    steps = dy2lab.debug(model.f, model.paddle.ones([2])).steps
    assert (0, *model.MARKED, "dygraph-only") in [(step.call, step.line, step.status) for step in steps]
