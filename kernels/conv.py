"""Convolutions of any rank, as matrix products.

They compute channels-last, where a patch is a few contiguous memory ranges, and their result is channels-last in
memory. A chain of convolutions and elementwise ops therefore never transposes. A weight that is channels-last in memory
is not copied.
"""

from collections.abc import Sequence
from itertools import product
from math import prod

import numpy as np

from .arrays import Array, Xp, upcast_half_precision
from .windows import (
    Padding,
    Pairs,
    apply_per_channel,
    build_window_view,
    compute_window_sizes,
    move_channels_first,
    move_channels_last,
    pad_channels_last,
    repeat_channels,
    resolve_padding,
)

_MAX_PATCH_ELEMENTS = 1 << 18  # elements of the patch matrix to build at once on the CPU, to fit in the cache
_MIN_ROW_COUNT = 512  # with fewer rows, packing the weights dominates the time of BLAS


def check_channel_count(x: Array, weight: Array, groups: int) -> None:
    """Raise `ValueError` unless the channel count of `x` matches `weight` and `groups`."""
    if x.shape[1] != weight.shape[1] * groups:
        raise ValueError(f"`x` must have {weight.shape[1] * groups} channels to match `weight`; got {x.shape[1]}.")


@upcast_half_precision
def conv(
    xp: Xp,
    x: Array,
    weight: Array,
    bias: Array | None,
    stride: Sequence[int],
    padding: Padding,
    dilation: Sequence[int],
    groups: int,
) -> Array:
    """Return the convolution of `x` with `weight`, of shape [out, in / groups, *kernel], plus `bias`."""
    kernel = weight.shape[2:]
    check_channel_count(x, weight, groups)
    padding_pairs = resolve_padding(x.shape[2:], compute_window_sizes(kernel, dilation), stride, padding)
    patches = build_window_view(xp, pad_channels_last(xp, x, padding_pairs), kernel, stride, dilation)
    if groups == 1:
        result = _convolve_dense(xp, patches, weight)
    elif groups == x.shape[1] == len(weight):
        result = _convolve_depthwise(xp, patches, weight)
    else:
        result = _convolve_grouped(xp, patches, weight, groups)
    result = move_channels_first(result)
    return result if bias is None else apply_per_channel(xp, xp.add, result, bias.reshape(-1), result)


def _convolve_dense(xp: Xp, patches: Array, weight: Array) -> Array:
    grid_shape, patch_size = patches.shape[: weight.ndim - 1], prod(weight.shape[1:])
    matrix = move_channels_last(weight).reshape(len(weight), patch_size).T
    row_count = max(_MAX_PATCH_ELEMENTS // patch_size, _MIN_ROW_COUNT)
    if patch_size == weight.shape[1] or prod(grid_shape) <= row_count or xp is not np:  # 1x1 needs no patches
        return (patches.reshape(prod(grid_shape), patch_size) @ matrix).reshape(*grid_shape, len(weight))
    result = xp.empty((*grid_shape, len(weight)), patches.dtype)
    if prod(grid_shape[1:]) <= row_count:
        step = row_count // prod(grid_shape[1:])
        chunks = [slice(start, start + step) for start in range(0, grid_shape[0], step)]
    else:
        step = max(row_count // prod(grid_shape[2:]), 1)
        chunks = [
            (n, slice(start, start + step)) for n in range(grid_shape[0]) for start in range(0, grid_shape[1], step)
        ]
    for chunk in chunks:
        xp.matmul(patches[chunk].reshape(-1, patch_size), matrix, out=result[chunk].reshape(-1, len(weight)))
    return result


def _convolve_depthwise(xp: Xp, patches: Array, weight: Array) -> Array:
    rank, channels = weight.ndim - 2, len(weight)
    taps = weight[:, 0].transpose(*range(1, rank + 1), 0)
    grid_shape, (axes, tap_axes) = patches.shape[: rank + 1], ("dhw"[-rank:], "ijk"[:rank])
    if xp is not np:  # CuPy's einsum would copy the patches
        result = xp.zeros((*grid_shape, channels), patches.dtype)
        for tap in product(*map(range, weight.shape[2:])):
            result += patches[(..., *tap, slice(None))] * taps[tap]
        return result
    if patches.strides[rank] != channels * patches.itemsize:
        return xp.einsum(f"n{axes}{tap_axes}c,{tap_axes}c->n{axes}c", patches, xp.ascontiguousarray(taps))
    # With a stride of 1, an image row is contiguous in memory, which makes the inner loop long.
    shape = (*grid_shape[:-1], *weight.shape[2:], grid_shape[-1] * channels)
    rows = xp.lib.stride_tricks.as_strided(patches, shape, patches.strides[:rank] + patches.strides[rank + 1 :])
    result = xp.einsum(
        f"n{axes[:-1]}{tap_axes}c,{tap_axes}c->n{axes[:-1]}c", rows, repeat_channels(xp, taps, grid_shape[-1])
    )
    return result.reshape(*grid_shape, channels)


def _convolve_grouped(xp: Xp, patches: Array, weight: Array, groups: int) -> Array:
    input_channels, output_channels = weight.shape[1], len(weight) // groups
    result = xp.empty((*patches.shape[: weight.ndim - 1], len(weight)), patches.dtype)
    for group in range(groups):
        inputs, outputs = (
            slice(group * input_channels, (group + 1) * input_channels),
            slice(group * output_channels, (group + 1) * output_channels),
        )
        result[..., outputs] = _convolve_dense(xp, patches[..., inputs], weight[outputs])
    return result


@upcast_half_precision
def conv_transpose(
    xp: Xp,
    x: Array,
    weight: Array,
    bias: Array | None,
    stride: Sequence[int],
    padding: Padding,
    output_padding: Sequence[int],
    dilation: Sequence[int],
    groups: int,
) -> Array:
    """Return the transposed convolution of `x` with `weight`, of shape [in, out / groups, *kernel], plus `bias`."""
    kernel, input_sizes, output_channels = weight.shape[2:], x.shape[2:], weight.shape[1]
    rows = move_channels_last(x).reshape(-1, groups, x.shape[1] // groups).transpose(1, 0, 2)
    contributions = rows @ move_channels_last(weight).reshape(groups, len(weight) // groups, -1)
    contributions = xp.moveaxis(contributions.reshape(groups, len(x), *input_sizes, *kernel, output_channels), 0, -2)
    extents = compute_window_sizes(kernel, dilation)
    sizes = [
        (size - 1) * step + extent + extra
        for size, step, extent, extra in zip(input_sizes, stride, extents, output_padding)
    ]
    accumulator = xp.zeros((len(x), *sizes, groups, output_channels), x.dtype)
    for tap in product(*map(range, kernel)):
        starts = [offset * axis_dilation for offset, axis_dilation in zip(tap, dilation)]
        slices = [
            slice(start, start + (size - 1) * step + 1, step) for start, size, step in zip(starts, input_sizes, stride)
        ]
        accumulator[(slice(None), *slices)] += contributions[(..., *tap, slice(None), slice(None))]
    crop_slices = [
        slice(before, size - after)
        for size, (before, after) in zip(sizes, resolve_padding(input_sizes, extents, stride, padding))
    ]
    result = accumulator.reshape(len(x), *sizes, groups * output_channels)[(slice(None), *crop_slices)]
    return move_channels_first(xp.ascontiguousarray(result) if bias is None else result + bias)


def unfold(
    xp: Xp, x: Array, kernel_size: Sequence[int], stride: Sequence[int], padding: Pairs, dilation: Sequence[int]
) -> Array:
    """Return the sliding patches of the images `x` as columns: [batch, channels * kernel elements, patches]."""
    patches = build_window_view(xp, pad_channels_last(xp, x, padding), kernel_size, stride, dilation)
    columns = patches.transpose(0, 5, 3, 4, 1, 2).copy()
    return columns.reshape(len(x), prod(columns.shape[1:4]), prod(columns.shape[4:]))


def fold(
    xp: Xp,
    x: Array,
    sizes: Sequence[int],
    kernel_size: Sequence[int],
    stride: Sequence[int],
    padding: Pairs,
    dilation: Sequence[int],
) -> Array:
    """Sum the patch columns `x`, in the layout of `unfold`, into images of height and width `sizes`."""
    pixel_ids = xp.arange(1, prod(sizes) + 1).reshape(1, 1, *sizes)
    source_ids = unfold(xp, pixel_ids, kernel_size, stride, padding, dilation)[0]  # [tap, patch], with 0 for padding
    columns = x.reshape(len(x), -1, *source_ids.shape)
    accumulator = xp.zeros((*columns.shape[:2], 1 + prod(sizes)), x.dtype)
    for tap, indices in enumerate(source_ids):
        accumulator[..., indices] += columns[:, :, tap]
    return accumulator[..., 1:].reshape(len(x), -1, *sizes)
