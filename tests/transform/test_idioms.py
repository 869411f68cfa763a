"""Short idioms of indexing, shapes, casts, specs, hints and layers."""

import dataclasses
import enum
import functools
import math
import typing

import numpy as np
from conversion_checks import (
    check_conversion,
    make_count_inputs,
    make_int64,
    make_matrix_inputs,
    make_ragged_inputs,
    make_signed_inputs,
    make_spec,
)
from dy2lab import mini as paddle

nn, F = paddle.nn, paddle.nn.functional
T = typing.TypeVar("T")


class Level(enum.IntEnum):
    OFF = 0
    ON = 1


class Batch(typing.TypedDict):
    x: paddle.Tensor


@dataclasses.dataclass
class Box(typing.Generic[T]):
    value: T
    history: list = dataclasses.field(default_factory=list)


@check_conversion(make_count_inputs)
def test_slice_assignment(x, n):
    y = paddle.zeros([5])
    y[n : n + 2] = x[:2]
    y[:n] += 1
    y[-1] *= 2
    return y


@check_conversion(make_count_inputs)
def test_fancy_assignment(x, n):
    y = paddle.zeros([4, 3])
    y[paddle.stack([n, n * 0]), make_int64([0, 2])] = x[:2]
    y[y == 0] = x.max()
    y[n][1] = 7
    y[..., n % 3] = -1
    return y, y[[0, n], 1:]


@check_conversion(make_matrix_inputs)
def test_buffer_filled_in_loop(x):
    out = paddle.empty_like(x)
    for t in range(x.shape[0] - 1, -1, -1):
        out[t] = x[t] + (out[t + 1] if t + 1 < x.shape[0] else 0)
    return out


@check_conversion(make_matrix_inputs)
def test_masks_and_gathers(x):
    rows = paddle.arange(len(x))
    picked = x[rows, x.argmax(1)]
    return picked, x[x.sum(1) > 0, 0], paddle.where(picked > 0)[0], paddle.unique(x), F.one_hot(rows, len(x))


@check_conversion(make_count_inputs)
def test_in_place_methods_in_loop(x, n):
    y = x.clone()
    for i in range(n):
        y.add_(x).clip_(-2, 3)
        if i == 1:
            y.zero_()
        paddle.assign(y + 1, y)
    return y


@check_conversion(make_ragged_inputs)
def test_squeeze_of_open_size(x):
    found = paddle.nonzero(x > 0).squeeze()
    return found, found.ndim, x[:, None].squeeze([0, 1]) * 2


@check_conversion(make_count_inputs)
def test_increment(x, n):
    i = paddle.zeros([1], "int64")
    while paddle.less_than(i, n.reshape([1])):
        x = x + i.astype("float32")
        paddle.increment(i)
    return x, i


@check_conversion(make_matrix_inputs)
def test_paddle_shape(x):
    shape = paddle.shape(x)
    rows, columns = shape
    return (
        paddle.zeros(shape) + rows,
        x.reshape([columns, rows]),
        paddle.full([shape[0], 1], 2.0),
        paddle.ones(shape[:1]),
    )


@check_conversion(make_matrix_inputs)
def test_heads(x):
    t, d = x.shape
    q = x.reshape([t, 2, d // 2]).transpose([1, 0, 2])
    scores = q @ q.transpose([0, 2, 1]) / math.sqrt(t)
    scores = scores + paddle.triu(paddle.full([t, t], float("-inf")), 1)
    return (F.softmax(scores) @ q).transpose([1, 0, 2]).reshape([t, -1]), x.squeeze(0).ndim


@check_conversion(make_matrix_inputs)
def test_sections_from_sizes(x):
    half = x.shape[0] // 2
    top, bottom = paddle.split(x, [half, x.shape[0] - half])
    return paddle.concat([bottom, top]), paddle.linspace(0, 1, len(x)), x.broadcast_to([2, *x.shape])


@check_conversion(make_matrix_inputs)
def test_image_of_open_size(x):
    image = x.tile([2, 2])[None, None]
    while min(image.shape[2:]) > 1:
        image = F.avg_pool2d(image, 2)
    return F.interpolate(image, size=[len(x), 2]), F.adaptive_avg_pool2d(image, 1)


@check_conversion(make_ragged_inputs)
def test_ceiling_division(x):
    blocks = -(-len(x) // 2)
    padded = paddle.concat([x, x.new_zeros([blocks * 2 - len(x)])])
    return padded.reshape([blocks, 2]), int(len(x) * 0.7), round(len(x) / 2), abs(2 - len(x)), pow(len(x), 2)


@check_conversion(make_signed_inputs)
def test_casts_in_conditions(x):
    if float(x[0]) > 0.5 and int(x[1]) % 2 == 0:
        x = x * float(int(x[2]))
    return x, bool(x[0]) + bool(x[1]), float(x[0] > 0), int(-x[1] / 2), complex(1, 2)


@check_conversion(make_signed_inputs)
def test_int_enum(x):
    level = Level.ON if x.sum() > 0 else Level.OFF
    return x * level.value + int(level), level == 1, [x, -x][level], x * level if level else x


@check_conversion(make_count_inputs)
def test_hints_everywhere(x: paddle.Tensor, n: "int | paddle.Tensor", *rest: float, **options: typing.Any):
    box: Box[paddle.Tensor] = Box[paddle.Tensor](x)
    batch: Batch = Batch(x=x)
    limit: typing.Final = 4
    step: typing.Callable[[paddle.Tensor], paddle.Tensor] = lambda v: v * 2 if v.max() < limit else v  # noqa: E731
    for _ in range(n):
        box.value: paddle.Tensor = step(typing.cast(paddle.Tensor, box.value))
        batch["x"]: paddle.Tensor = batch["x"] + 1
        box.history.append(box.value)
    return box, batch, dataclasses.asdict(Box(x)), dataclasses.astuple(Box(x))


@check_conversion(
    lambda: [(x, 0.5, None, (1, 2), Level.ON) for (x,) in make_ragged_inputs()],
    [make_spec(None), 0.5, None, (1, 2), Level.ON],
)
def test_constants_of_each_kind(x, rate, mask, pair, level):
    if mask is None and level is Level.ON and x.sum() > pair[1]:
        return x * rate
    return x + pair[0]


@check_conversion(
    lambda: [([a, b],) for (a,), (b,) in zip(make_ragged_inputs(), make_ragged_inputs()[::-1])],
    [[make_spec(None), make_spec(None)]],
)
def test_list_of_specs(parts):
    longest = max(parts, key=len)
    size = max(len(part) for part in parts)
    return longest, paddle.stack([F.pad(part, [0, size - len(part)]) for part in parts])


@check_conversion(
    lambda: [(a, b) for (a,), (b,) in zip(make_ragged_inputs(), make_ragged_inputs()[::-1])],
    [make_spec(None), make_spec(None)],
)
def test_specs_for_star_args(*parts, gain=2):
    return sum(part.sum() for part in parts if len(part) > 1) * gain


@check_conversion(make_signed_inputs)
def test_partial_chosen(x):
    clip = functools.partial(paddle.clip, min=0) if x.sum() > 0 else functools.partial(paddle.clip, max=x.mean())
    reduce = x.max if x[1] > 0 else x.min
    return clip(x), reduce(), getattr(paddle, "sin" if x[0] > 0 else "cos")(x)


@check_conversion(make_signed_inputs)
def test_dtype_chosen(x):
    return x.astype("float64" if x.max() > 2 else "float32") * 2, paddle.ones(
        [2], paddle.int32 if x[0] > 0 else x.dtype
    )


@check_conversion(make_signed_inputs)
def test_array_chosen(x):
    weights = np.array([1, 2, 3], "float32") if x.sum() > 0 else np.zeros(3, "float32")
    return x * paddle.to_tensor(weights)


@check_conversion(make_signed_inputs)
def test_nested_targets(x):
    (a, b), [c, *d] = ((x[0], x[1]), [x[2], 1, 2]) if x.sum() > 0 else ((x[1], x[0]), [x[0], 3, 4])
    return a - b, c, d


@check_conversion(make_count_inputs)
def test_delete_in_loop(x, n):
    state = {"a": x, "b": x}
    for _ in range(n):
        if "b" in state:
            del state["b"]
        else:
            state["a"] = state["a"] + 1
    return state


@check_conversion(make_count_inputs)
def test_generator_pipeline(x, n):
    squares = (x * i * i for i in range(n))
    large = (v for v in squares if v.max() > 0)
    return sum(large, x), {i: x[i] for i in range(3) if i < n}


@check_conversion(make_count_inputs)
def test_endless_generator(x, n):
    def doubling(v):
        while True:
            v = v * 2
            yield v

    for _, v in zip(range(3), doubling(x)):
        if v.max() > n:
            return v
    return x


@check_conversion(make_count_inputs)
def test_closures_made_in_loop(x, n):
    steps = []
    for i in range(n):
        steps.append(lambda v, k=i: v * 2 + k)
    for step in reversed(steps):
        x = step(x)
    return x


@check_conversion(make_count_inputs)
def test_raise_in_loop(x, n):
    for i in range(n):
        if i == 2:
            raise RuntimeError("too far") from None
    else:
        x = x + 1
    return x


@check_conversion(make_signed_inputs)
def test_long_chain(x):
    for k in range(300):
        if x[k % 3] > k:
            x = x - 1
    return x


@check_conversion(make_matrix_inputs, programs=2)
class test_training_chosen_inside(nn.Layer):
    def __init__(self):
        super().__init__()
        self.drop, self.embed, self.conv = nn.Dropout(0.5), nn.Embedding(9, 4), nn.Conv2D(1, 2, 3, padding=1)

    def forward(self, x):
        self.drop.eval()
        y = self.drop(self.embed((x + 4).astype("int64")))
        for parameter in self.conv.parameters():
            if parameter.sum() > 0:
                y = y + parameter.mean()
        return self.conv(y[:, None]).flatten(1)


@check_conversion(make_count_inputs)
class test_parameter_updated(nn.Layer):
    def __init__(self):
        super().__init__()
        self.weight = self.create_parameter([3])
        self.register_buffer("queue", paddle.zeros([2, 3]))
        self.register_buffer("head", make_int64(0))

    def forward(self, x, n):
        with paddle.no_grad():
            if n > 1:
                self.weight.set_value(self.weight * 0.5 + x)
            self.queue[self.head] = x
            self.head = (self.head + 1) % 2
        return self.weight + self.queue.sum(0)


@check_conversion(make_signed_inputs)
class test_python_counter_under_tensor_condition(nn.Layer):
    def __init__(self):
        super().__init__()
        self.hits = 0

    def forward(self, x):
        if x.max() > 2:
            self.hits += 1
        return x * self.hits


@check_conversion(make_count_inputs)
class test_layer_named_by_a_loop_index(nn.Layer):
    def __init__(self):
        super().__init__()
        self.fc0, self.fc1, self.fc2, self.fc10 = (nn.Linear(3, 3) for _ in range(4))

    def forward(self, x, n):
        for i in range(n):
            x = getattr(self, f"fc{i}")(x)
        return x, f"{int(n):02d}" in ("01", "2", "03"), pow(int(n) + 2, 5, 7)


@check_conversion(make_ragged_inputs)
def test_methods_of_numbers(x):
    return (len(x) - 1).bit_length(), int(x.min()).bit_length(), float(x.sum() / 4).is_integer()


@check_conversion(make_ragged_inputs)
def test_numpy_arrays_of_open_size(x):
    made = np.arange(len(x)), np.arange(0.5, len(x)), np.ones(x.shape, "float32"), np.zeros(len(x)).astype(int)
    return [paddle.to_tensor(array) for array in made], int(np.argmax(x.numpy())), float(np.sum(x.numpy()))


@check_conversion(make_ragged_inputs)
def test_numpy_arithmetic(x):
    a, counts = x.numpy(), np.array([len(x), int(x[0])])
    a[a < 0] = 7
    a += 1
    order = a.argsort()[::-1]
    scaled = np.maximum(a[order] * 0.5, np.arange(len(x))) / counts.astype("int32")[0]
    joined = np.concatenate([np.where(a > 3)[0], np.cumsum(counts)])
    return scaled, joined, np.stack([a, -a]).T.sum(axis=0), x * np.sqrt(a), x[order], np.clip(a, 3, 5).reshape(-1, 1)
