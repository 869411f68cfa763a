"""Synthetic reports and programs for the view tests."""

import ast
import dataclasses

import numpy as np
from dy2lab.core.base.span import Span
from dy2lab.core.ir.graph import Block, Op, Program, Value
from dy2lab.core.ir.types import TensorType
from dy2lab.core.report.model import CheckedCall, Finding, Link, Report, Side, Source, Step, Steps
from dy2lab.core.source.conversion import Conversion, PassOutput, RemovedHint
from dy2lab.notebook_ext.display import DisplayMixin

FILE = "/models/warmup.py"
TEXT = """\
import paddle

def forward(self, x: Tensor) -> "Scores":
    self.step += 1  # a Python int
    h = self.fc(x)
    if h.sum() > 0:
        h = h * self.step
    else:
        h = -h
    return h
"""
ORIGINAL = TEXT.split("\n", 2)[2]
PARSED = ast.unparse(ast.parse(ORIGINAL)) + "\n"
UNHINTED = PARSED.replace(": Tensor) -> 'Scores'", ")")
CONVERTED = """\
def forward(self, x):
    self.step += 1
    h = self.fc(x)
    def true_fn_0():
        h = h * self.step
    def false_fn_0():
        h = -h
    _jst.IfElse(h.sum() > 0, true_fn_0, false_fn_0)
    return h
"""
PATCH = "--- a/warmup.py\n+++ b/warmup.py\n@@ -4 +4 @@\n-    self.step += 1\n+    self.step.add_(1)\n"


class DisplayableReport(DisplayMixin, Report):
    pass


class ArrayStore(dict):
    read = dict.__getitem__


def make_steps(rows):
    """Return one step for each `(line, name, call, eager, static)` row. A side is an array, a text or None."""
    arrays, steps = ArrayStore(), []

    def make_side(value):
        if not isinstance(value, np.ndarray):
            return value and Side("str", value)
        key = f"{value.dtype}{value.shape}{hash(value.tobytes())}"
        arrays[key] = value
        return Side("Tensor", "", value.dtype.name, value.shape, key, bool(np.isfinite(value).all()))

    for index, (line, name, call, dygraph, static) in enumerate(rows):
        eager_side, static_side = make_side(dygraph), make_side(static)
        status = (
            "same"
            if eager_side == static_side
            else "differs"
            if eager_side and static_side
            else "dygraph-only"
            if eager_side
            else "static-only"
        )
        error, note = (0.0, "") if status == "same" else (0.5, f"`{name}` differs.")
        steps.append(
            Step(index, FILE, line, name, call, 0, "forward", "", status, error, note, eager_side, static_side, arrays)
        )
    return Steps(steps)


def make_report(**fields):
    """Return an empty report, with `fields` replacing the defaults."""
    empty_fields = dict(findings=(), notes=(), steps=Steps(), conversions=(), programs=(), sources={})
    default_fields = dict(
        verdict="diverged", target="Warmup", engine="Paddle 3.3.1", mode="ast", summary="Call 1 differs."
    )
    return DisplayableReport(**{**empty_fields, **default_fields, **fields})


def make_value(value_id, shape=(None, 6), dtype="float32", name=""):
    return Value(value_id, TensorType(shape, dtype), name)


def make_warmup_program():
    """Return the program of `TEXT`, which has a linear layer and a branch."""
    x, weight, bias = (
        make_value(0, (None, 4), name="x"),
        make_value(1, (4, 6), name="fc.weight"),
        make_value(2, (6,), name="fc.bias"),
    )
    product, h, scaled, negated, merged = map(make_value, range(3, 8))
    total, positive, step = make_value(8, ()), make_value(9, (), "bool"), make_value(10, ())
    then_ops = [
        Op("pd_op.full", [], [step], {"value": 1.0}, span=Span(FILE, 7)),
        Op("pd_op.scale", [h, step], [scaled], {"bias": 0.0}, span=Span(FILE, 7)),
    ]
    branches = [
        Block([], then_ops, [scaled]),
        Block([], [Op("pd_op.neg", [h], [negated], span=Span(FILE, 9))], [negated]),
    ]
    ops = [
        Op("pd_op.matmul", [x, weight], [product], {"transpose_y": False}, span=Span(FILE, 5), layer="fc"),
        Op("pd_op.add", [product, bias], [h], span=Span(FILE, 5), layer="fc"),
        Op("pd_op.sum", [h], [total], span=Span(FILE, 6)),
        Op("pd_op.greater_than", [total], [positive], span=Span(FILE, 6)),
        Op("if", [positive], [merged], blocks=branches, span=Span(FILE, 6)),
    ]
    return Program("forward", Block([x], ops, [merged]), [weight, bias], "paddle")


def make_warmup_report():
    """Return a report of a counter that became a constant. Step 5 is the first tensor mismatch."""
    h = np.arange(30, dtype="float32").reshape(5, 6)
    rows = []
    for call in (0, 1):
        rows += [(4, "self.step", call, np.array(call + 1), np.array(1)), (5, "h", call, h, h)]
        rows += [(7, "h", call, h * (call + 1), h)]
    lines = tuple(range(3, 11))
    hints = (
        RemovedHint(3, 21, 3, 27, "Tensor", "argument", "x"),
        RemovedHint(3, 32, 3, 40, '"Scores"', "return", "forward", ("Scores",)),
    )
    passes = (PassOutput("TypeHint", UNHINTED), PassOutput("Logical", UNHINTED), PassOutput("IfElse", CONVERTED))
    pass_lines = (lines, lines, (3, 4, 5, None, 7, None, 9, 6, 10))
    chain = (Link(FILE, 4, "`self.step` is 2, but 1 in the graph", 3), Link(FILE, 7, "`h` differs", 5))
    message, fix = "`self.step` is a Python int, which the graph froze at 1.", "Keep it in a buffer."
    return make_report(
        findings=(Finding(FILE, 4, "frozen-state", message, fix, PATCH, chain, 3, "Traceback: all of it"),),
        notes=("No input took the `else` of line 6.",),
        steps=make_steps(rows),
        conversions=(Conversion("forward", FILE, 3, ORIGINAL, PARSED, lines, passes, pass_lines, hints),),
        programs=(make_warmup_program(),),
        sources={FILE: Source("warmup.py", TEXT)},
    )


def make_seven_findings_report():
    """Return a report whose findings share a patch, and have each kind of evidence."""
    report = make_warmup_report()
    evidence = ("experiment", "recording", "syntax", "none", None, "recording", "recording")
    findings = tuple(
        dataclasses.replace(report.findings[0], line=4 + index, message=f"Fault {index}", evidence=evidence[index])
        for index in range(7)
    )
    return dataclasses.replace(report, findings=findings)


def make_watch_report():
    """Return the report of a watched function. It has the steps of two of its four checked calls."""
    calls = [(0, "match", 0.0), (1, "match", 1e-7), (64, "match", 1e-6), (431, "diverged", 0.5)]
    report = make_warmup_report()
    return dataclasses.replace(
        report,
        steps=Steps(dataclasses.replace(step, call=431 if step.call else 64) for step in report.steps),
        checked_calls=tuple(CheckedCall(index, f"reason {index}", verdict, error) for index, verdict, error in calls),
        call_count=500,
    )


def make_chain_program(length, get_layer=lambda index: ""):
    """Return a chain of `length` tanh ops. `get_layer` maps an op's index to its layer."""
    values = [make_value(value_id) for value_id in range(length + 1)]
    ops = [Op("tanh", [values[i]], [values[i + 1]], span=Span(FILE, 5), layer=get_layer(i)) for i in range(length)]
    return Program("chain", Block(values[:1], ops, values[-1:]))
