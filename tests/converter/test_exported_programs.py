"""Programs that dy2lab's converter exports. Each takes a matrix of four columns and a dynamic row count."""

import collections
import dataclasses
import math
import random
import time

import numpy as np
import paddle
import paddle.nn.functional as F
import pytest
from export_checks import assert_export_matches, assert_same_result, create_matrix, create_spec, export_and_load
from paddle import nn

pytestmark = pytest.mark.paddle
PROGRAMS = []
TABLE = paddle.arange(12, dtype="float32").reshape([3, 4])


def program(target):
    PROGRAMS.append(target)
    return target


# Paddle's API


@program
def graph_numbers_as_values(x):
    count, peak = x.shape[0], x.max().item()
    filled = (
        paddle.full([count], peak),
        paddle.full([2], count, "int32"),
        paddle.arange(count),
        paddle.arange(0, peak + 3),
    )
    return filled, x.clip(max=count), x.clip(min=peak / 2), paddle.where(x > 0, x, peak), x.scale(1 / count), x**count


@program
def graph_numbers_as_sizes(x):
    count = x.shape[0]
    padded = F.pad(x[None, None], [0, count, 0, -count % 4])
    return padded, x.topk(min(count, 2), axis=0), x.tile([1, count]), x.roll(count - 1, 1), paddle.eye(count)


@program
def pooling_over_a_dynamic_size(x):
    image = x[None, None]
    return F.avg_pool2d(image, image.shape[2:]), F.max_pool2d(image, (x.shape[0], 2), stride=(1, 2))


@program
def dynamic_sizes_as_attributes(x):
    count = x.shape[0]
    spectrum = paddle.fft.rfft(x.T, n=count + 3)
    masks = paddle.triu(x, diagonal=count - 2), x.tril(count - 3)
    pooled = F.adaptive_avg_pool2d(x[None, None], [(count + 1) // 2, 2])
    padded = F.pad(x, [0, count, 1, 0], value=2.0), F.pad(x, [0, 2, 1, 0])
    return paddle.fft.irfft(spectrum, n=count + 2), masks, pooled, padded, x.repeat_interleave(count, 1)


@program
def kernel_for_each_sample(x):
    images, kernels = x.tile([1, 9]).reshape([1, -1, 3, 6]), x.tile([1, 6]).reshape([-1, 2, 2, 2])
    return F.conv2d(images.sin(), kernels, kernels.sum([1, 2, 3]), stride=(1, 2), padding=1, groups=x.shape[0])


@program
def layers_created_in_the_call(x):
    return nn.Softmax()(x), nn.Upsample(size=[x.shape[0] * 2, 3])(x[None, None]), nn.LayerNorm(4)(x)


@program
def functions_that_read_a_dynamic_size(x):
    pooled, indices = F.max_pool2d(x.tile([2, 1])[None, None], 2, return_mask=True)
    return F.max_unpool2d(pooled, indices, 2), paddle.take_along_axis(x, x.argmax(1, keepdim=True)[:1], 1)


@program
def unique_integers(x):
    return paddle.unique((x * 2).astype("int64")) / 2, paddle.unique(x.sign().astype("int32"), return_counts=True)


@program
def distributions(x):
    return paddle.distribution.Normal(x, x.abs() + 1).log_prob(x * 2)


@program
def constants_as_python_values(x):
    sizes = paddle.to_tensor([1, 3])
    first, second = x.split(sizes.tolist(), axis=1)
    return first, second, x.reshape([-1, int(paddle.shape(x)[1]) // 2]), float(np.median(TABLE.numpy())) * x


@program
def constant_that_a_loop_writes(x):
    step, total = paddle.zeros([1], "int64"), 0
    for _ in range(x.shape[0]):
        total += step.item()
        paddle.increment(step)
    return total


@program
def global_tensors(x):
    total = TABLE[0] * x
    for row in TABLE:
        total += row
    return paddle.concat([TABLE, total]), TABLE.T.matmul(TABLE), TABLE if x.sum() > 0 else x, TABLE


@program
def type_tests(x):
    checks = (
        isinstance(x, paddle.Tensor),
        paddle.is_tensor(x.shape[0]),
        x.dtype == paddle.float32,
        x.is_floating_point(),
    )
    return checks, x.to("cpu", paddle.float64).cpu(), x.astype(TABLE.dtype), paddle.finfo(x.dtype).eps * x


@program
def in_place_functions(x):
    y, square = x * 1, paddle.ones([4, 4])
    y.clip_(0).add_(x)
    F.relu_(y)
    y.scatter_(paddle.to_tensor([0]), TABLE[:1])
    square.fill_diagonal_(3.0)
    return y, square, y.masked_fill_(x > 0, 2.0)


@program
def explicit_control_flow(x):
    _, total = paddle.static.nn.while_loop(
        lambda i, _: i < x.shape[0], lambda i, s: (i + 1, s + x[i]), [paddle.zeros([], "int64"), TABLE[0] * 1]
    )
    return paddle.static.nn.cond(x.sum() > 0, lambda: total, lambda: -total)


class Double(paddle.autograd.PyLayer):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * 2 if x.sum() > 0 else x * 3

    @staticmethod
    def backward(ctx, gradient):
        return gradient


@program
@paddle.no_grad()
def decorated_by_paddle(x):
    return paddle.utils.map_structure(lambda item: item if item.sum() > 0 else -item, [Double.apply(x), {"a": x[0]}])


@program
def eager_and_static_implementations(x):
    return paddle.to_tensor(np.median(x.numpy()[:, :1], axis=1)) if paddle.in_dynamic_mode() else x[:, 0]


@program
def number_arithmetic(x):
    count = x.shape[0]
    padded = int(np.ceil(count / 3)) * 3
    return padded, -count // 2, math.sqrt(count), round(count / 2), count**2, 2**60 + 1 + count, x / count**0.5, x + 1


@program
def unused_host_values(x):
    start, probability = time.time(), random.uniform(0, 1)
    print(time.time() - start, probability)
    return x * 2


@program
def numpy_suppression(x):
    scores, kept = x.numpy()[:, 0], []
    order = scores.argsort()[::-1]
    while order.size > 0:
        kept.append(order[0])
        order = order[np.where(np.abs(scores[order[1:]] - scores[order[0]]) > 0.5)[0] + 1]
    return x[paddle.to_tensor(np.array(kept))], scores * 2


# Results


@program
def rank_depends_on_a_size(x):
    return x.squeeze(0), x[:, :1].squeeze()


@program
def squeezed_index(x):
    return paddle.gather(x, paddle.argsort(x[:, 0])[None].tile([x.shape[0] // x.shape[0], 1]).squeeze(0))


@program
def result_of_the_last_iteration(x):
    last, total = None, 0
    for row in x:
        last, total = row * 2, total + row.sum()
    return last, total


class Output(collections.OrderedDict):
    def __init__(self, **fields):
        super().__init__(fields)
        vars(self).update(fields)

    def update(self, *args):
        raise TypeError("`Output` is read-only")


@program
def output_class_from_a_branch(x):
    output = Output(logits=x, hidden=x[0]) if x.sum() > 0 else Output(logits=-x, hidden=x[-1])
    return output, output.logits, x, x


@dataclasses.dataclass
class ModelOutput(collections.OrderedDict):
    logits: paddle.Tensor

    def __post_init__(self):
        self["logits"] = self.logits if isinstance(self.logits, paddle.Tensor) else list(self.logits)


@program
def constructor_of_a_dict_subclass(x):
    return ModelOutput(x * 2)


@program
def empty_tensor_from_a_branch(x):
    kept = x[x[:, 0] > 1] if x.sum() > 0 else x[:0]
    return kept, paddle.concat([kept, x])


@program
def ragged_list(x):
    pieces = [row[row > 0] for row in x]
    return paddle.concat(pieces), pieces[-1], paddle.concat([x[: i + 1].T for i in range(len(x))], 1), len(pieces[1:])


@program
def appended_lists(x):
    rows, totals, shared = [x[0]], [], []
    for row in x:
        rows.append(rows[-1] + row)
        totals.append(row.sum())
        shared.append(row[None] * len(rows))
    longer = shared + [x[:1]]
    for row in x:
        longer.append(row[None])
    return (
        paddle.stack(rows, 1),
        paddle.concat(rows),
        paddle.stack(totals),
        paddle.concat(shared),
        paddle.concat(longer),
    )


# Writes


@program
def early_return_of_a_written_buffer(x):
    tokens = paddle.zeros([x.shape[0]], "int64")
    for step in range(x.shape[0]):
        tokens[step] = x[step].argmax()
        if tokens[step] == 3:
            return tokens[: step + 1]
    return tokens


@program
def swapped_buffers(x):
    previous, current = paddle.zeros([4]), paddle.zeros([4])
    for row in x:
        current[1:] = previous[:-1] + row[1:]
        previous, current = current, previous
    return previous, current


@program
def writes_through_views(x):
    y = x * 1
    column, before = y[:, 1], y.clone()
    y.T[0] = 5
    y.reshape([-1])[-1] = 7
    y[0][1:3] += 1
    column.scale_(2)
    y.T.reshape([-1])[0] = y[0, 0]
    return y, column, before


@program
def conditional_write_in_a_loop(x):
    counts = paddle.zeros([x.shape[0], 2])
    for index in range(x.shape[0]):
        if x[index, 0] > 0:
            counts[index:, 0] += 1
        else:
            counts[:index, 1] = x[index, 0]
    return counts


@pytest.mark.parametrize("target", PROGRAMS, ids=lambda target: target.__name__)
def test_files_give_the_eager_result(target, tmp_path):
    calls = [(create_matrix(row_count),) for row_count in (3, 1, 6, 2)]
    assert_export_matches(target, calls, [create_spec(None, 4)], tmp_path)


def list_indices(x, n):
    mask, rows = x[:, 0, 0] > 0, paddle.stack([n - 1, n * 0, -n])
    basic = [np.s_[n - 1], np.s_[-n], np.s_[n:], np.s_[:-n], np.s_[1:, n:2], np.s_[::-1], np.s_[n::-2, ..., None, 1]]
    basic += [
        np.s_[::n, None, :, -1],
        np.s_[0, 1, 2],
        np.s_[9:, 1::2],
        np.s_[..., -9 : n + 9],
        np.s_[: n - 1, n - 3 : n, 0],
    ]
    advanced = [
        mask,
        x > 0,
        np.s_[mask, 1],
        np.s_[:, x[0] > 0],
        rows[:2] * paddle.to_tensor([1, 0]) * 0,
        np.s_[:, [2, 0]],
    ]
    return [*basic, *advanced, np.s_[[0], :, [1, -1]], np.s_[:, [[0], [2]], [1, 3]], np.s_[1:, None, [1, 0], 2]]


def read_indices(x, n):
    return [x[index] for index in list_indices(x, n)]


def write_indices(x, n):
    results = []
    for index in list_indices(x, n):
        filled, doubled = x.clone(), x.clone()
        filled[index] = 9
        doubled[index] = x[index] * 2
        results += filled, doubled
    return results


def list_numpy_results(target, x, n):
    indices = [paddle.utils.map_structure(convert_index_item, index) for index in list_indices(x, n)]
    array, results = x.numpy(), []
    for index in indices:
        filled, doubled = array.copy(), array.copy()
        filled[index], doubled[index] = 9, array[index] * 2
        results += [array[index]] if target is read_indices else [filled, doubled]
    return [np.asarray(result) for result in results]


def convert_index_item(item):
    if isinstance(item, slice):
        return slice(*map(convert_index_item, (item.start, item.stop, item.step)))
    return item.numpy() if isinstance(item, paddle.Tensor) else item


@pytest.mark.parametrize("target", [read_indices, write_indices])
def test_indexing_agrees_with_numpy(target, tmp_path):
    calls = [
        (create_matrix(row_count, 12).reshape([-1, 3, 4]) - offset, paddle.to_tensor(n))
        for row_count, n, offset in ((4, 2, 0), (1, 1, 0), (3, 3, 9))
    ]
    _, run_files = export_and_load(target, calls[0], [create_spec(None, 3, 4)], tmp_path)
    for args in calls:
        assert_same_result(run_files(*args), list_numpy_results(target, *args))
