import dataclasses
import shutil
from xml.etree import ElementTree

import dy2lab
import numpy as np
import pytest
from dy2lab.core.ir.graph import Block, Op, Program
from dy2lab.core.report.diagram import Group
from dy2lab.core.report.graph import Graph
from dy2lab.core.report.model import Finding, GraphLink, Source, Steps
from view_samples import (
    FILE,
    TEXT,
    make_chain_program,
    make_report,
    make_steps,
    make_value,
    make_warmup_program,
    make_warmup_report,
)

needs_dot = pytest.mark.skipif(shutil.which("dot") is None, reason="Graphviz's dot is not on PATH")


def read_svg_texts(path):
    return [element.text.strip() for element in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")]


def test_ops_include_those_in_blocks():
    kinds = [op.kind.removeprefix("pd_op.") for op in make_warmup_report().graph.ops]
    assert kinds == ["matmul", "add", "sum", "greater_than", "if", "full", "scale", "neg"]


def test_op_has_the_most_severe_step_of_its_line_and_layer():
    same, differing = make_warmup_report().steps[1], make_warmup_report().steps[5]
    steps = [
        dataclasses.replace(step, line=5, layer=layer)
        for step, layer in ((same, "blocks.1"), (same, "blocks.10"), (differing, "blocks.10"))
    ]
    program = make_chain_program(3, ["blocks.1.act", "blocks.10.act", "head"].__getitem__)
    nodes = Graph([program], steps).diagram.nodes[1:-1]
    assert [node.step and node.step.status for node in nodes] == ["same", "differs", None]


def test_layer_called_twice_has_two_groups():
    program = make_chain_program(6, ["act", "act", "fc", "fc", "act", "act"].__getitem__)
    groups = [child.label for child in Graph([program]).diagram.root.children if isinstance(child, Group)]
    assert groups == ["act", "fc", "act"]


@needs_dot
def test_save_writes_png_and_svg(tmp_path):
    graph = make_warmup_report().graph
    assert graph.save(tmp_path / "g.png").read_bytes().startswith(b"\x89PNG")
    assert {"matmul", "fc", "then", "scale", "float32[?, 4]"} <= set(read_svg_texts(graph.save(tmp_path / "g.svg")))
    folded = read_svg_texts(graph.save(tmp_path / "g.svg", depth=0))
    assert "if, line 6" in folded and "scale" not in folded


@needs_dot
@pytest.mark.parametrize("name", ['a" ] b [label="c', "<b>bold</b>", "back\\N\\", 'q\\"', "&lt;", "{a|b}", "卷积"])
def test_dot_labels_are_escaped(tmp_path, name):
    program = make_chain_program(2, lambda index: name)
    program.body.ops[0].kind = name
    assert read_svg_texts(Graph([program]).save(tmp_path / "g.svg")).count(name) == 2


def test_only_image_formats_require_dot(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    graph = make_warmup_report().graph
    assert graph.save(tmp_path / "g.dot").read_text() == graph.to_dot()
    with pytest.raises(dy2lab.Dy2labError, match="`dot` program"):
        graph.save(tmp_path / "g.svg")
    with pytest.raises(dy2lab.Dy2labError, match=".svg, .png"):
        graph.save(tmp_path / "g.jpg")
    with pytest.raises(dy2lab.Dy2labError, match="Cannot write .*nowhere"):
        graph.save(tmp_path / "nowhere" / "g.dot")
    assert [file.name for file in tmp_path.iterdir()] == ["g.dot"]


def test_diff_lists_changed_findings_and_ops():
    program = make_warmup_program()
    program.body.ops[-1].blocks[0].ops[1].kind = "pd_op.<multiply>"
    changes = dy2lab.diff(make_warmup_report(), make_report(verdict="match", programs=(program,)))
    assert changes.verdicts == ("diverged", "match")
    assert [finding.line for finding in changes.resolved] == [4] and not changes.introduced
    assert [op.split("(")[0] for op in changes.removed_ops + changes.added_ops] == ["scale", "<multiply>"]
    assert "Verdict: diverged → match\nSteps that differ: 2 → 0" in str(changes)
    assert "&lt;multiply&gt;" in changes._repr_html_()


def test_diff_ignores_code_that_only_moved():
    report = make_warmup_report()
    finding = dataclasses.replace(report.findings[0], line=6)
    moved = dataclasses.replace(report, findings=(finding,), sources={FILE: Source("warmup.py", "\n\n" + TEXT)})
    changes = dy2lab.diff(report, moved)
    assert (changes.resolved, changes.introduced, changes.ops) == ((), (), ())
    with pytest.raises(dy2lab.Dy2labError, match="given a str"):
        dy2lab.diff(report, "report.zip")


def make_single_op_report(operand_order=(0, 1), constant=(), line="y = a * next(counter)"):
    inputs, result = [make_value(0), make_value(1)], make_value(2)
    op = Op("subtract", [inputs[index] for index in operand_order], [result], {"values": constant})
    return make_report(
        programs=(Program("f", Block(inputs, [op], [result])),),
        findings=(Finding(FILE, 1, "frozen-value", "Frozen."),),
        sources={FILE: Source("warmup.py", line)},
    )


@pytest.mark.parametrize(
    "before, after",
    [
        ({}, {"operand_order": (1, 0)}),
        ({"constant": [1.0] * 20 + [2.0]}, {"constant": [1.0] * 20 + [3.0]}),
        ({"constant": np.zeros(20)}, {"constant": np.ones(20)}),
    ],
)
def test_diff_detects_swapped_operands_and_changes_in_a_long_constant(before, after):
    assert not dy2lab.diff(make_single_op_report(**before), make_single_op_report(**before)).ops
    assert len(dy2lab.diff(make_single_op_report(**before), make_single_op_report(**after)).added_ops) == 1


@pytest.mark.parametrize("line, expected_count", [("scaled = b * next(steps)", 0), ("y = a * random.random()", 1)])
def test_diff_matches_a_finding_whose_variables_were_renamed(line, expected_count):
    changes = dy2lab.diff(make_single_op_report(), make_single_op_report(line=line))
    assert len(changes.resolved) == len(changes.introduced) == expected_count


def get_node_statuses(steps, findings=()):
    diagram = make_report(steps=Steps(steps), findings=findings, programs=(make_warmup_program(),)).graph.diagram
    return {node.label: node.step.status for node in diagram.nodes if node.step}


@pytest.mark.parametrize("static_result, expected_status", [("1", "differs"), ("2", "same")])
def test_gradients_colour_ops_only_if_the_forward_values_agree(static_result, expected_status):
    steps = make_steps([(5, "h", 0, "1", "1"), (7, "h", 0, "1", static_result), (5, "grad(h)", 0, "1", "2")])
    assert get_node_statuses(steps)["matmul"] == expected_status


def test_failing_statement_is_not_coloured_by_an_earlier_call():
    first_call, failed_call = make_steps([(5, "h", 0, "1", "1"), (5, "h", 1, "1", None)])
    steps = dataclasses.replace(first_call, graph_link=GraphLink(0, (0, 1), 4, ())), failed_call
    assert get_node_statuses(steps, (Finding(FILE, 5, "unknown", "Failed.", step=1),))["add"] == "dygraph-only"
