"""Window geometry for convolution and pooling. Arrays are [batch, channel, *spatial], with any strides."""

from collections.abc import Sequence
from typing import Any

from .arrays import Array, Xp
from .layout import pad

Pairs = Sequence[Sequence[int]]
Padding = Pairs | str  # (before, after) for each spatial axis, or "SAME"


def resolve_padding(
    sizes: Sequence[int], window_sizes: Sequence[int], stride: Sequence[int], padding: Padding
) -> Pairs:
    """Return the (before, after) pair for each axis, computing it from `sizes` if `padding` is "SAME"."""
    if not isinstance(padding, str):
        return padding
    totals = [
        max((-(-size // step) - 1) * step + window_size - size, 0)
        for size, window_size, step in zip(sizes, window_sizes, stride)
    ]
    return [(total // 2, total - total // 2) for total in totals]


def compute_window_sizes(kernel: Sequence[int], dilation: Sequence[int]) -> list[int]:
    """Return the extent of `kernel` on each axis after `dilation`."""
    return [(size - 1) * spacing + 1 for size, spacing in zip(kernel, dilation)]


def resolve_dilation(padding: Padding, dilation: Sequence[int]) -> tuple[int, ...]:
    """Return the effective dilation: Paddle silently ignores `dilation` if `padding` is "SAME"."""
    return (1,) * len(dilation) if padding == "SAME" else tuple(dilation)


def count_windows(size: int, window_size: int, stride: int, pair: Sequence[int], ceil_mode: bool | None = None) -> int:
    """Return the number of windows along an axis of `size` with the padding `pair`.

    `ceil_mode` is None for a convolution. In pooling, a single window may exceed the padded size by less than `stride`.
    """
    free_size = size + pair[0] + pair[1] - window_size + (stride - 1 if ceil_mode else 0)
    if free_size < 0 and (ceil_mode is None or free_size <= -stride):
        raise ValueError(
            f"a window of size {window_size} does not fit in a dimension of {size} with padding {tuple(pair)}."
        )
    return max(free_size, 0) // stride + 1


def compute_transposed_sizes(
    sizes: Sequence[int], window_sizes: Sequence[int], stride: Sequence[int], padding: Padding
) -> list[int]:
    """Return the spatial shape of a transposed convolution's result, without output padding."""
    axes = zip(sizes, window_sizes, stride, resolve_padding(sizes, window_sizes, stride, padding))
    return [(size - 1) * step + window_size - sum(pair) for size, window_size, step, pair in axes]


def compute_output_padding(
    output_sizes: Sequence[int],
    sizes: Sequence[int],
    kernel: Sequence[int],
    stride: Sequence[int],
    padding: Padding,
    dilation: Sequence[int],
) -> tuple[int, ...]:
    """Return the output padding with which a transposed convolution maps the spatial `sizes` to `output_sizes`."""
    min_sizes = compute_transposed_sizes(sizes, compute_window_sizes(kernel, dilation), stride, padding)
    return tuple(size - min_size for size, min_size in zip(output_sizes, min_sizes))


def move_channels_last(x: Array) -> Array:
    """Return a [batch, *spatial, channel] view of the channels-first `x`."""
    return x.transpose(0, *range(2, x.ndim), 1)


def move_channels_first(x: Array) -> Array:
    """Return a [batch, channel, *spatial] view of the channels-last `x`."""
    return x.transpose(0, x.ndim - 1, *range(1, x.ndim - 1))


def pad_channels_last(xp: Xp, x: Array, pairs: Pairs) -> Array:
    """Return `x` as a contiguous [batch, *spatial, channel] array, padded with zeros by `pairs`."""
    if not any(before or after for before, after in pairs):
        return xp.ascontiguousarray(move_channels_last(x))
    return pad(xp, xp.ascontiguousarray(move_channels_last(x)), [(0, 0), *pairs, (0, 0)], "constant", 0)


def build_window_view(xp: Xp, x: Array, kernel: Sequence[int], stride: Sequence[int], dilation: Sequence[int]) -> Array:
    """Return a view of the channels-last `x` as [batch, *windows, *kernel, channel]."""
    if x.size and all(size == 1 for size in (*kernel, *stride)):
        return x.reshape(*x.shape[:-1], *kernel, x.shape[-1])
    counts = [
        count_windows(*axis, (0, 0)) for axis in zip(x.shape[1:-1], compute_window_sizes(kernel, dilation), stride)
    ]
    steps = x.strides[1:-1]
    window_strides = [step * factor for step, factor in zip(steps, stride)]
    element_strides = [step * factor for step, factor in zip(steps, dilation)]
    shape, strides = (
        (len(x), *counts, *kernel, x.shape[-1]),
        (x.strides[0], *window_strides, *element_strides, x.strides[-1]),
    )
    return xp.lib.stride_tricks.as_strided(x, shape, strides)


def repeat_channels(xp: Xp, x: Array, count: int) -> Array:
    """Return `x` tiled `count` times along its last axis."""
    return xp.repeat(x[..., None, :], count, -2).reshape(*x.shape[:-1], count * x.shape[-1])


def apply_per_channel(xp: Xp, ufunc: Any, x: Array, vector: Array, out: Array) -> Array:
    """Return `ufunc(x, vector, out=out)`, where `vector` has one element for each channel."""
    has_dense_rows = x.size >= 4096 and (x.strides[1], x.strides[-1]) == (x.itemsize, len(vector) * x.itemsize)
    if x.ndim < 3 or not has_dense_rows or out.strides != x.strides:
        return ufunc(x, vector.reshape(-1, *[1] * (x.ndim - 2)), out=out)
    # Process complete image rows: NumPy is slow if the inner loop covers only a few channels.
    source, target = (move_channels_last(image).reshape(len(x), *x.shape[2:-1], -1) for image in (x, out))
    ufunc(source, repeat_channels(xp, vector, x.shape[-1]), out=target)
    return out
