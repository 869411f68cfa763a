"""Models whose traceback does not show the faulty line, which ends in `# <-`. The labels are model-labelled."""

import collections
import dataclasses
import functools
import itertools

import paddle

counter = itertools.count(1)


def scale_result(factor):
    def decorate(function):
        @functools.wraps(function)
        def wrapper(*args):
            return function(*args) * factor

        return wrapper

    return decorate


@scale_result(3)
def add_count(x):
    y = x + next(counter)  # <-
    return y + 1


def call_decorated_function(x):
    return add_count(x) - 1


def fail_in_with_block(x):
    with paddle.no_grad():
        for _ in range(2):
            x.set_value(x * 2)  # <-
        if x.ndim > 0:
            x = x.clone()
    return x


def look_up_scale(scales):
    return scales["missing"]


def break_after_caught_exception(x):
    try:
        scale = look_up_scale({})
    except KeyError:
        scale = 2
    rows = []
    for _ in range(3):
        for _ in range(2):
            x = x * scale
        rows.append(x)
        if paddle.stack(rows).sum() > 1000:  # <-
            break
    return x


def assign_tensor_to_loop_flag(x):
    is_done = False
    while not is_done:
        x = x * 2
        is_done = x.sum() > 100  # <-
    return x


def compare_shape_after_mode_check(x):
    if paddle.in_dynamic_mode():
        y = x * 2
    else:
        y = x + x
    if y.shape != [x.shape[0], 3]:  # <-
        raise ValueError("y.shape must be that of x")
    return y


def add_count_after_mode_check(x):
    if paddle.in_dynamic_mode():
        y = x * 2
    else:
        y = x + x
    return y + next(counter)  # <-


def compare_size_with_unequal_limit(x):
    limit = 3 if paddle.in_dynamic_mode() else 20
    return x * max(x.shape[0], limit)  # <-


def fail_in_static_only_branch(x):
    if paddle.in_dynamic_mode():
        y = x * 2
    else:
        y = x + x
        y = y.data  # <-
    return y


def return_in_loop(x):
    y = x + 1
    if y.ndim == 0:
        y = y - 1
    elif y.ndim == 2:
        for scale in (2.0, 8.0):
            y = y + 1
            return y * scale  # <-
    return y


def add_count_after_leading_loop(x):
    for index in range(paddle.full([], 4, "int64")):
        if index >= 2:
            break
    y = x + next(counter)  # <-
    return y


def write_through_out_parameter(x):
    total = paddle.zeros_like(x)
    paddle.add(x, x, out=total)  # <-
    return total.tanh()


@scale_result(1)
def clamp_in_place(x):
    x.clip_(0, 2)  # <-
    return x.ndim


def read_after_decorated_write(x):
    y = x * 1
    return clamp_in_place(y) * y


@dataclasses.dataclass
class ModelOutput(collections.OrderedDict):
    hidden: paddle.Tensor = None

    def __post_init__(self):
        hidden = self.hidden
        self["hidden"] = hidden


def return_rebuilt_object(x):
    y = x + next(counter)  # <-
    return ModelOutput(hidden=y)


def add_positions(x, positions):
    if positions is None:
        positions = paddle.ones_like(x)
    return x + positions.astype("float32")


def pad_rows(x, positions):
    return paddle.concat([x, x]), positions


def pass_none_through_branch(x, positions=None):
    if x.shape[0] % 2:  # <-
        x, positions = pad_rows(x, positions)
    return add_positions(x, positions)


def combine_optional_mask(x):
    mask = None
    if x.shape[0] > 1:  # <-
        mask = x > 1
    is_positive = x > 0
    if mask is not None:
        is_positive = is_positive & mask
    return is_positive


class InvalidRankError(Exception):
    def __init__(self, expected_rank, actual_rank):
        super().__init__(f"expected rank {expected_rank}; got {actual_rank}")


def require_batch(x):
    if x.shape[0] is not None and not isinstance(x.shape[0], int):  # <-
        raise InvalidRankError(2, 0)  # <-


def raise_uncopyable_error(x):
    require_batch(x)
    return x + 1


class HoistedCondition(paddle.nn.Layer):
    def forward(self, x, use_engine=False):
        y = x + 1
        if use_engine:
            if self.engine is not None and self.engine.is_ready:  # <-
                return self.engine(y)
        return y


class AttributeInBranch(paddle.nn.Layer):
    def forward(self, x):
        y = x + 1
        if y.sum() > 0:
            y = y * 2
            self.latest = y  # <-
        return y


class AttributeInLoop(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.iteration_count = 0

    def forward(self, x):
        while x.sum() < 50:
            x = x * 2
            self.iteration_count += 1  # <-
        return x


def differentiate_silu_twice(x):
    scaled = x * 2
    hidden = paddle.nn.functional.silu(scaled)  # <-
    (derivative,) = paddle.grad(hidden.sum(), x, create_graph=True)
    return (derivative * derivative).mean()


def compute_triangular_factor(x):
    squared = x * x
    factor = paddle.linalg.qr(squared, mode="r")  # <-
    return factor * 2


def fail_in_backward_kernel(x):
    hidden = x.tanh()
    if paddle.in_dynamic_mode():  # the eager backward pass would also raise
        return hidden.sum()
    return compute_triangular_factor(hidden).sum() + hidden.sum()


def store_doubled(values, x):
    values["doubled"] = x * 2  # <-


def use_value_outside_its_branch(x):
    values = {}
    y = x + 1
    if x.sum() > 0:
        store_doubled(values, y)
    z = values["doubled"] + 1  # <-
    return z * 2


class AliasedConfig:
    def __init__(self):
        self.scale = 2.0

    def __getattribute__(self, key):
        return super().__getattribute__("scale" if key == "gain" else key)


CONFIG = AliasedConfig()


@scale_result(2)
@paddle.no_grad()
def halve_until_small(x):
    for _ in range(paddle.full([], 6, "int64")):
        x = x / CONFIG.gain
        if x.max() < 1:
            break
    return x + 1


class DecoratedCallees(paddle.nn.Layer):
    """A correct model."""

    @paddle.no_grad()
    def forward(self, x):
        hidden = halve_until_small(x)
        return hidden * CONFIG.gain
