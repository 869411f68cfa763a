"""The first finding has the faulty line, also where Paddle's traceback has another line or none."""

import ast
import linecache
from pathlib import Path

import dy2lab
import pytest
from dy2lab.core.source.statement_removal import list_nested_statements, remove_statements

MODELS_PATH = Path(__file__).with_name("fault_line_models.py")
CASES = [  # the target, the expected verdict, and the options
    ("call_decorated_function", "diverged", ""),
    ("add_count_after_mode_check", "diverged", ""),
    ("add_count_after_leading_loop", "diverged", ""),
    ("write_through_out_parameter", "diverged", ""),
    ("read_after_decorated_write", "diverged", ""),
    ("compare_size_with_unequal_limit", "failed", "spec"),
    ("return_rebuilt_object", "diverged", ""),
    ("pass_none_through_branch", "failed", "spec"),
    ("combine_optional_mask", "failed", "spec"),
    ("fail_in_with_block", "failed", ""),
    ("fail_in_static_only_branch", "failed", ""),
    ("compare_shape_after_mode_check", "failed", "spec"),
    ("raise_uncopyable_error", "failed", "spec"),
    ("HoistedCondition", "failed", ""),
    ("AttributeInBranch", "failed", ""),
    ("AttributeInLoop", "failed", ""),
    ("break_after_caught_exception", "failed", ""),
    ("assign_tensor_to_loop_flag", "failed", ""),
    ("return_in_loop", "failed", ""),
    ("use_value_outside_its_branch", "failed", ""),
    ("differentiate_silu_twice", "failed", "grad"),
    ("fail_in_backward_kernel", "failed", "grad"),
]


def debug_model(models, name, options=""):
    paddle, target = models.paddle, getattr(models, name)
    x = paddle.to_tensor([[1.0, 2.0, 3.0], [2.0, 1.0, 5.0], [4.0, 4.0, 1.0]], stop_gradient=options != "grad")
    input_spec = [paddle.static.InputSpec([None, 3])] if options == "spec" else None
    target = target() if isinstance(target, type) else target
    return dy2lab.debug(target, x, input_spec=input_spec, grad=options == "grad", search_timeout=0)


@pytest.mark.paddle
@pytest.mark.parametrize("name, expected_verdict, options", CASES)
def test_first_finding_has_marked_line(load_file, name, expected_verdict, options):
    report = debug_model(load_file(MODELS_PATH), name, options)
    finding = report.findings[0]
    assert report.verdict == expected_verdict
    assert linecache.getline(finding.file, finding.line).rstrip().endswith("# <-"), str(report)


@pytest.mark.paddle
def test_steps_under_decorators_are_paired(load_file):
    report = debug_model(load_file(MODELS_PATH), "DecoratedCallees")
    assert report.verdict == "match"
    assert {step.status for step in report.steps} == {"same"}
    assert {"halve_until_small", "DecoratedCallees.forward"} <= {step.function for step in report.steps}


def test_removal_keeps_the_other_statements_on_their_lines():
    text = (
        "def compute(x):\n"
        "    name = 'größe'; y = (x +\n"
        "        1)\n"
        "    if y: y = 2\n"
        "    elif x:\n"
        "        @decorate\n"
        "        def helper(): return 1\n"
        "    else:\n"
        "        try: y = 3\n"
        "        except KeyError: y = 4\n"
        "    return y\n"
        "result = compute(1)\n"
    )

    def list_locations(source):
        nodes = [statement.node for statement in list_nested_statements(ast.parse(source).body[0])]
        return [(type(node), node.lineno) for node in nodes if not isinstance(node, ast.Expr)]

    statements = list_nested_statements(ast.parse(text).body[0])
    for count in range(len(statements) + 1):
        edited = remove_statements(text, statements[count:])
        assert list_locations(edited) == list_locations(text)[:count]
        assert ast.parse(edited).body[1].lineno == 12
