"""Layers, their state, and the code that dy2lab's converter rejects."""

import itertools
import linecache
import random
import time

import numpy as np
import paddle
import paddle.inference
import pytest
from dy2lab import mini
from dy2lab.core.engines.paddle.converter import ConversionError, ModelConverter
from export_checks import assert_export_matches, assert_same_result, create_matrix, create_spec, export_and_load
from paddle import nn

pytestmark = pytest.mark.paddle
SPEC = [create_spec(None, 4)]


class Model(nn.Layer):
    """Calls `function(self, x)`, and has `attributes`."""

    def __init__(self, function, **attributes):
        super().__init__()
        self.function = function
        for name, value in attributes.items():
            setattr(self, name, value)
        self.eval()

    def forward(self, x):
        return self.function(self, x)


def decode_greedily(self, x):
    memory, token, outputs = x[None], x[None, :1], []
    cache = self.decoder.gen_cache(memory)
    while True:
        token, cache = self.decoder(token, memory, cache=cache)
        outputs.append(token)
        if token[0, 0, 0] > 0.5 or len(outputs) > x.shape[0]:
            return paddle.concat(outputs, 1)


def run_recurrent_layers(self, x):
    return self.lstm(x[None]), self.rnn(x[None])


def run_hooked_layer(self, x):
    return self.layers[int(x.sum() > 0)](x)


def create_hooked_layers():
    layer = nn.utils.weight_norm(nn.Linear(4, 2))
    layer.register_forward_post_hook(lambda layer, inputs, output: output if output.sum() > 0 else -output)
    return nn.LayerList([layer, nn.Sequential(nn.BatchNorm(4, act="relu"), nn.Dropout(), nn.Linear(4, 2))])


def fill_cache(self, x):
    if self.positions is None or self.length < x.shape[0]:
        self.length, self.positions = x.shape[0], paddle.arange(x.shape[0], dtype="float32")[:, None]
    return x + self.positions[: x.shape[0]]


def fill_cache_in_a_branch(self, x):
    if x.sum() > 0:
        return x
    return fill_cache(self, x)


def store_without_reading(self, x):
    self.last_input = self.features["input"] = x
    return self.last_input * 2


def update_buffers(self, x):
    previous, self.mean = self.mean, 0.5 * self.mean + x.mean(0)
    self.counts[x[0].argmax()] += 1
    return previous + self.counts


LAYERS = {
    "decoder": lambda: Model(decode_greedily, decoder=nn.TransformerDecoder(nn.TransformerDecoderLayer(4, 2, 8), 1)),
    "recurrent": lambda: Model(run_recurrent_layers, lstm=nn.LSTM(4, 3), rnn=nn.RNN(nn.GRUCell(4, 3))),
    "hooks": lambda: Model(run_hooked_layer, layers=create_hooked_layers()),
    "cache": lambda: Model(fill_cache, positions=None, length=0),
    "warm cache": lambda: Model(fill_cache, positions=paddle.arange(2.0)[:, None], length=2),
    "cache in a branch": lambda: Model(fill_cache_in_a_branch, positions=None, length=0),
    "write-only state": lambda: Model(store_without_reading, features={}),
    "buffers": lambda: Model(update_buffers, mean=paddle.zeros([4]), counts=paddle.zeros([4])),
}


@pytest.mark.parametrize("name", LAYERS)
def test_layer_is_exported(name, tmp_path):
    paddle.seed(0)
    assert_export_matches(LAYERS[name](), [(create_matrix(count),) for count in (3, 1, 6, 2)], SPEC, tmp_path)


def test_tracing_changes_neither_the_model_nor_the_builtin_api():
    model, dtype_property = Model(fill_cache, positions=None, length=0), mini.Tensor.dtype
    ModelConverter(model, [create_matrix(3)], {}, SPEC).trace_model()
    assert (model.positions, model.length) == (None, 0)
    assert mini.Tensor.dtype is dtype_property
    assert mini.jit.to_static(lambda x: x.dtype == mini.float32)(mini.ones([1])) is True


def count_calls(self, x):
    self.count += 1  # <-
    return x * self.count


def treat_the_first_call_differently(self, x):
    is_first, self.is_first = self.is_first, False  # <-
    return x * 2 if is_first else x


def remember_the_input(self, x):
    result = x if self.previous is None else x + self.previous.sum()
    self.previous = x  # <-
    return result


def latch_a_flag(self, x):
    if x.sum() > 0:
        self.is_first = False  # <-
    return x if self.is_first else -x


def count_in_a_new_tensor(self, x):
    if self.previous is None:
        self.previous = paddle.zeros([1])  # <-
    return x + self.previous.add_(paddle.ones([1]))


def append_to_a_list(self, x):
    self.history.append(x.sum())  # <-
    return sum(self.history)


def advance_an_iterator(self, x):
    return x * next(self.counter)  # <-


def write_to_an_array(self, x):
    self.array[0] += 1  # <-
    return x * float(self.array[0])


def draw_in_python(self, x):
    return x if random.random() < 0.5 else -x  # <-


def draw_in_numpy(self, x):
    return x + paddle.to_tensor(np.random.rand(4), "float32")  # <-


def create_random_weights(self, x):
    return nn.Linear(4, 4)(x)  # <-


def read_the_clock(self, x):
    return x * time.time()  # <-


def is_marked(location):
    return linecache.getline(*location).rstrip().endswith("# <-")


@pytest.mark.parametrize(
    ("function", "kind"),
    [
        *((function, "state") for function in (count_calls, treat_the_first_call_differently, remember_the_input)),
        *((function, "state") for function in (latch_a_flag, count_in_a_new_tensor, append_to_a_list)),
        *((function, "state") for function in (advance_an_iterator, write_to_an_array)),
        *((function, "random") for function in (draw_in_python, draw_in_numpy, create_random_weights)),
        (read_the_clock, "clock"),
    ],
)
def test_frozen_value_is_a_side_effect(function, kind):
    state = {"count": 0, "is_first": True, "previous": None, "history": [], "array": np.zeros(1)}
    model = Model(function, counter=itertools.count(), **state)
    (effect,) = ModelConverter(model, [create_matrix(3)], {}, SPEC).trace_model().side_effects
    assert effect.kind == kind
    assert is_marked(effect.location)


def return_a_varying_list(x):
    return [row for row in x if row.sum() > 0]  # <-


def return_none_or_a_tensor(x):
    return x if x.sum() > 0 else None  # <-


def call_numpy(x):
    return np.median(x.numpy())  # <-


def write_through_a_second_name(x):
    first, second = x * 1, x * 2
    selected = first if x.sum() > 0 else second
    selected[0] = 0  # <-
    return first


def compute_a_gradient(x):
    return paddle.grad(x.sum(), x)  # <-


def use_a_dynamic_group_count(x):
    return nn.functional.conv1d(x[None], x[:, None], groups=x.shape[0])  # <-


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        (return_a_varying_list, "length depends"),
        (return_none_or_a_tensor, "None or a float32 tensor"),
        (call_numpy, "`median`"),
        (write_through_a_second_name, "second name"),
        (compute_a_gradient, "gradient"),
        (use_a_dynamic_group_count, "Python number"),
    ],
)
def test_unsupported_code_is_located(target, cause, tmp_path):
    with pytest.raises(ConversionError, match=cause) as raised:
        export_and_load(target, [create_matrix(3)], SPEC, tmp_path)
    assert is_marked(raised.value.where)


def fill_rows(x, unused):
    first, second = paddle.zeros([8, 4]), paddle.zeros([8, 4])
    for index in range(x.shape[0]):
        assert x[index, 0] < 100
        first[index] += x[index]
        second[index, [0, 2]] = 1.0
    return first, second


def test_predictor_starts_each_call_afresh_and_keeps_assertions(tmp_path):
    export_and_load(fill_rows, [create_matrix(3), create_matrix(1)], SPEC, tmp_path)
    config = paddle.inference.Config(str(tmp_path / "model.json"), str(tmp_path / "model.pdiparams"))
    config.disable_glog_info()
    predictor = paddle.inference.create_predictor(config)
    assert predictor.get_input_names() == ["x", "unused"]
    for row_count in (5, 2):
        args = create_matrix(row_count), create_matrix(1)
        assert_same_result(tuple(predictor.run(list(args))), fill_rows(*args))
    with pytest.raises(ValueError, match="Assert"):
        paddle.jit.load(str(tmp_path / "model"))(create_matrix(2) + 200, create_matrix(1))


def test_indexed_write_in_a_loop_copies_no_whole_tensor(tmp_path):
    export_and_load(fill_rows, [create_matrix(3), create_matrix(1)], SPEC, tmp_path)
    loaded = paddle.jit.load(str(tmp_path / "model"))
    ops = loaded.program().global_block().ops
    (loop,) = (op for op in ops if op.name() == "pd_op.while")
    producers = {
        op.name()
        for op in loop.as_while_op().body().ops
        if any(result.is_dense_tensor_type() and result.shape == [8, 4] for result in op.results())
    }
    assert producers == {"pd_op.set_value_with_tensor_", "pd_op.index_put_"}
