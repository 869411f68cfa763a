"""Tests of the widget's stepper commands, without a browser."""

import importlib
import itertools
import sys

import dy2lab
import msgspec
import pytest
from dy2lab import mini
from dy2lab.notebook_ext.protocol import (
    LayerBreakpoint,
    LineBreakpoint,
    MoveCommand,
    NanBreakpoint,
    OpenCommand,
    OpKindBreakpoint,
    SetValueCommand,
    StepperRequest,
    StepperState,
    ToggleBreakpointCommand,
    UseEagerValueCommand,
)
from dy2lab.notebook_ext.value_links import ValueLinks
from dy2lab.notebook_ext.widget import View

ENGINES = ["dy2lab.mini", pytest.param("paddle", marks=pytest.mark.paddle)]


class StepperClient:
    """Sends stepper commands to the widget of `report`, and validates the replies."""

    def __init__(self, report):
        self.view, self.nodes = View(report), report.graph.diagram.nodes

    def send_command(self, command):
        return msgspec.json.decode(self.view.handle_request(StepperRequest(command)), type=StepperState)

    def send_move(self, move):
        return self.send_command(MoveCommand(move))

    def get_node_label(self, state):
        return None if state.node_id is None else self.nodes[state.node_id].label


def decrement_then_sqrt(x):
    while x.sum() > 0:
        x = x - 1
    output = x.sqrt()
    return output


@pytest.mark.parametrize("engine", ENGINES)
def test_step_back_reverses_step_into(engine):
    client = StepperClient(dy2lab.debug(decrement_then_sqrt, importlib.import_module(engine).to_tensor([2.0, 1.0])))
    states = [client.send_command(OpenCommand(0))]
    while states[-1].reason != "end":
        states.append(client.send_move("step_into"))
    forward_stops = [(client.get_node_label(state), state.iterations) for state in states[:-1]]
    assert ("end while", [1]) in forward_stops and all(label for label, _ in forward_stops)
    backward_states = [client.send_move("step_back") for _ in forward_stops]
    assert [(client.get_node_label(state), state.iterations) for state in backward_states] == forward_stops[::-1]
    assert states[-1].values[0].max_error == 0


@pytest.mark.parametrize("engine", ENGINES)
def test_nan_breakpoint_toggles(engine):
    client = StepperClient(dy2lab.debug(decrement_then_sqrt, importlib.import_module(engine).to_tensor([2.0, 1.0])))
    assert client.send_command(ToggleBreakpointCommand(NanBreakpoint())).breakpoints == [NanBreakpoint()]
    state = client.send_move("resume")
    assert (state.reason, client.get_node_label(state), state.is_after_node) == ("breakpoint", "sqrt", True)
    assert "nan" in state.values[0].text
    assert client.send_command(ToggleBreakpointCommand(NanBreakpoint())).breakpoints == []


class Model(mini.nn.Layer):
    def __init__(self):
        super().__init__()
        self.activation = mini.nn.ReLU()

    def forward(self, x):
        x = self.activation(x + 1)
        return x.sqrt()


@pytest.mark.parametrize(
    "breakpoint, expected_label",
    [
        (LineBreakpoint(__file__, Model.forward.__code__.co_firstlineno + 2), "sqrt"),
        (OpKindBreakpoint("sqrt"), "sqrt"),
        (LayerBreakpoint("activation"), "relu"),
    ],
)
def test_breakpoint_is_preserved_when_a_call_is_reopened(breakpoint, expected_label):
    client = StepperClient(dy2lab.debug(Model(), mini.ones([2])))
    client.send_command(ToggleBreakpointCommand(breakpoint))
    assert client.send_command(OpenCommand(0)).breakpoints == [breakpoint]
    assert client.get_node_label(client.send_move("resume")) == expected_label
    client.send_command(ToggleBreakpointCommand(breakpoint))
    client.send_move("restart")
    assert client.send_move("resume").reason == "end"


def collect_rows(x):
    rows = []
    while x.sum() > 0:
        x = x - 1
        rows.append(x)
    return mini.stack(rows)


def test_set_value_accepts_only_numbers_and_lists_are_displayed():
    client = StepperClient(dy2lab.debug(collect_rows, mini.to_tensor([3.0])))
    x = client.send_command(OpenCommand(0)).values[0]
    with pytest.raises(dy2lab.Dy2labError, match="a number or a nested list"):
        client.send_command(SetValueCommand(x.id, "x + 1"))
    assert client.send_command(SetValueCommand(x.id, " 2 ")).values[0].text == "[2.]"
    while client.get_node_label(state := client.send_move("step_over")) != "list_stack":
        assert state.reason != "end"
    assert state.values[0].text == "<list of 2>"


def compute_two_outputs(x):
    return {"shifted": x + 1, "scaled": x * 10}


@pytest.mark.parametrize("engine", ENGINES)
def test_each_output_is_compared_with_its_eager_output(engine):
    client = StepperClient(dy2lab.debug(compute_two_outputs, importlib.import_module(engine).ones([2])))
    client.send_command(SetValueCommand(client.send_command(OpenCommand(0)).values[0].id, "3"))
    max_errors = {value.name: value.max_error for value in client.send_move("resume").values}
    assert max_errors == {"output['shifted']": 2, "output['scaled']": 20}


COUNTER = itertools.count(1)


def accumulate(x, limit):
    total, index = x * 0, limit * 0
    while index < limit:
        step = x * next(COUNTER)
        total = total + step
        index = index + 1
    return total


@pytest.mark.parametrize("engine", ENGINES)
def test_eager_value_is_that_of_the_current_iteration(engine):
    api, iteration_count = importlib.import_module(engine), 70
    report = dy2lab.debug(accumulate, api.ones([2]), api.to_tensor(iteration_count))
    client = StepperClient(report)
    client.send_command(ToggleBreakpointCommand(LineBreakpoint(__file__, accumulate.__code__.co_firstlineno + 4)))
    expected_indices = [step.index for step in report.steps if (step.name, step.call) == ("step", 0)]
    assert len(expected_indices) == iteration_count
    for expected_index in expected_indices:
        (value,) = [
            value for value in client.send_move("resume").values if value.variable_name == "step" and value.is_operand
        ]
        if report.steps[expected_index].is_mismatch:
            assert value.eager_step_index == expected_index
            client.send_command(UseEagerValueCommand(value.id, expected_index))
    assert client.send_move("resume").values[0].max_error == 0


def scale_by_counter(x):
    return x * next(COUNTER)


def test_stepper_opens_on_the_call_that_differs():
    report = dy2lab.debug(scale_by_counter, mini.ones([2]))
    call_index = View(report).summary["environment"]["initialCallIndex"]
    client = StepperClient(report)
    assert client.send_command(OpenCommand(call_index)).call_index == call_index == 1
    (output,) = client.send_move("resume").values
    assert (output.max_error, output.recorded_error) == (1, msgspec.UNSET)


def add_noise(x):
    return x + sys.modules["paddle"].rand([64])


@pytest.mark.paddle
def test_output_that_the_stepper_does_not_reproduce_has_the_recorded_error():
    client = StepperClient(dy2lab.debug(add_noise, importlib.import_module("paddle").ones([64])))
    (output,) = client.send_move("resume").values
    assert output.max_error > 0 and output.recorded_error == 0


def test_set_value_accepts_nan_and_rejects_none_and_fractional_integers():
    client = StepperClient(dy2lab.debug(accumulate, mini.ones([2]), mini.to_tensor(1)))
    value_ids = {value.name: value.id for value in client.send_command(OpenCommand(0)).values}
    assert "nan" in client.send_command(SetValueCommand(value_ids["%x"], "[nan, -inf]")).values[0].text
    for name, text in (("%x", "None"), ("%limit", "1.7")):
        with pytest.raises(dy2lab.Dy2labError, match=f"got `{text}`"):
            client.send_command(SetValueCommand(value_ids[name], text))


def add_in_nested_loops(x, limit):
    unused = x.exp()  # noqa: F841
    row = limit * 0
    while row < limit:
        column = limit * 0
        while column <= row:
            if column == 1:
                x = x * 1
            else:
                x = x + 0
            column = column + 1
        row = row + 1
    return x.tanh()


@pytest.mark.parametrize("engine", ENGINES)
def test_values_with_equal_numbers_are_linked_by_op_and_iteration(engine):
    api = importlib.import_module(engine)
    report = dy2lab.debug(add_in_nested_loops, api.ones([2]), api.to_tensor(3))
    steps = [step for step in report.steps if step.call == 0]
    expected_steps = [step for step in steps if step.name == "x"]
    assert [step.graph_link.iterations for step in expected_steps[1:]] == [
        (row, column) for row in range(3) for column in range(row + 1)
    ]
    stepper = report.stepper(0)
    links, linked_steps = ValueLinks(stepper.program, 0, steps), []
    while not stepper.done:
        op, iterations = stepper.op, tuple(index for owner, index in stepper.stack if owner.kind == "while")
        if not op.blocks and op.inputs and op.inputs[0].type.shape == (2,) and not op.kind.endswith("exp"):
            linked_steps.append(links.find_step(op.inputs[0], iterations, op))
        stepper.step_into()
    assert linked_steps == expected_steps


def write_in_place(x):
    y = x * 2
    y[0] = 7
    return y.tanh()


def test_value_has_the_step_of_its_latest_write_in_place():
    report = dy2lab.debug(write_in_place, mini.ones([2]))
    stepper = report.stepper(0)
    links = ValueLinks(stepper.program, 0, [step for step in report.steps if step.call == 0])
    stepper.step_into()
    while not stepper.done:
        operand = stepper.op.inputs[0]
        assert links.find_step(operand, (), stepper.op).static.tolist() == stepper.value(operand).tolist()
        stepper.step_into()
