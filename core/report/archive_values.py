"""An archive's values. Arrays of one dtype and shape are stacked in packs, since a loop records many small ones."""

from __future__ import annotations

import math
import re
import zipfile
from dataclasses import dataclass

import numpy as np
from numpy.lib import format as npy

from ...kernels.arrays import get_dtype_name, get_numpy_dtype
from ..base.validation import MalformedDataError
from ..base.zip_reader import ZipReader, build_member_info
from ..ir.validate import MAX_RANK
from ..recording.store import Store
from .model import ArrayReader, Report, Side

MAX_PACK_BYTES = 1 << 18
_MAX_HEADER_BYTES = 4096
_MAX_CACHED_PACK_COUNT = 64
_DTYPE_PATTERN = re.compile(r"bool|u?int\d+|b?float\d+\w*|complex\d+")
_NUMBER_STORE = Store()  # a Python number is encoded in its key, so an empty store can read it


@dataclass
class Pack:
    """Describes `values/N.npy`, whose row `i` is the value of `keys[i]`."""

    dtype: str
    shape: tuple[int, ...]
    keys: list[str]


def _get_storage_dtype(dtype: np.dtype) -> np.dtype:
    """Return the dtype in which `dtype` is stored. `.npy` cannot name bfloat16, so it becomes an unsigned integer."""
    return np.dtype(f"<u{dtype.itemsize}") if dtype.isbuiltin == 2 else dtype


def _get_member_name(pack_index: int) -> str:
    return f"values/{pack_index}.npy"


def write_values(archive: zipfile.ZipFile, report: Report) -> list[Pack]:
    """Write the arrays of `report` to `archive`, and return the description of each pack."""
    sides = [(side, step.arrays) for step in report.steps for side in (step.left, step.right)]
    sides += [(side, report.arrays) for call in report.eager_calls for _, side in call.values if report.arrays]
    readers: dict[str, ArrayReader] = {
        side.key: reader
        for side, reader in sides
        if side and side.key is not None and not _NUMBER_STORE.has_data(side.key)
    }
    packs: list[Pack] = []
    pending_rows: dict[tuple[np.dtype, tuple[int, ...]], dict[str, np.ndarray]] = {}

    def flush_pack(dtype: np.dtype, shape: tuple[int, ...]) -> None:
        rows = pending_rows.pop((dtype, shape))
        stack = np.array(list(rows.values())) if len(rows) > 1 else next(iter(rows.values()))[None]
        stack = np.ascontiguousarray(stack).view(_get_storage_dtype(dtype))
        member_info = build_member_info(_get_member_name(len(packs)))
        with archive.open(member_info, "w", force_zip64=stack.nbytes > 1 << 30) as member:
            npy.write_array(member, stack, (1, 0), allow_pickle=False)
        packs.append(Pack(get_dtype_name(dtype), shape, list(rows)))

    for key, reader in readers.items():
        array = reader.read(key)
        rows = pending_rows.setdefault((array.dtype, array.shape), {})
        rows[key] = array
        if (len(rows) + 1) * array.nbytes > MAX_PACK_BYTES:
            flush_pack(array.dtype, array.shape)
    for dtype_and_shape in list(pending_rows):
        flush_pack(*dtype_and_shape)
    return packs


class ArchivedValues:
    """Reads arrays from an archive's packs on demand. The constructor validates each pack's declared size."""

    def __init__(self, reader: ZipReader, packs: list[Pack]) -> None:
        self._reader, self._packs = reader, packs
        self._row_locations = {
            key: (pack_index, row) for pack_index, pack in enumerate(packs) for row, key in enumerate(pack.keys)
        }
        self._pack_cache: dict[int, np.ndarray] = {}
        for pack_index, pack in enumerate(packs):
            self._validate_pack(pack, _get_member_name(pack_index))

    def validate_side(self, side: Side) -> None:
        """Raise if the key of `side` is neither a Python number nor a row of a pack."""
        if side.key is None:
            return
        if _NUMBER_STORE.has_data(side.key):
            _NUMBER_STORE.read(side.key)
        elif side.key not in self._row_locations:
            raise MalformedDataError(f"the value {side.key!r} is missing")

    def read(self, key: str) -> np.ndarray:
        """Return the array for `key`. The caller may modify it."""
        if _NUMBER_STORE.has_data(key):
            return _NUMBER_STORE.read(key)
        pack_index, row = self._row_locations[key]
        with self._reader.translate_errors():
            if len(self._packs[pack_index].keys) == 1:
                return self._read_pack(pack_index)[0, ...]
            if pack_index not in self._pack_cache:
                if len(self._pack_cache) >= _MAX_CACHED_PACK_COUNT:
                    self._pack_cache.clear()
                self._pack_cache[pack_index] = self._read_pack(pack_index)
            return self._pack_cache[pack_index][row, ...].copy()

    def _validate_pack(self, pack: Pack, name: str) -> None:
        if not _DTYPE_PATTERN.fullmatch(pack.dtype) or len(pack.shape) > MAX_RANK or min(pack.shape, default=0) < 0:
            raise MalformedDataError(f"{name} has an invalid dtype or shape: {pack.dtype!r:.40}, {pack.shape!r:.80}")
        header_bytes = self._reader.get_member_size(name) - self._compute_pack_bytes(pack)
        if not 0 < header_bytes <= _MAX_HEADER_BYTES:
            raise MalformedDataError(f"the size of {name} does not fit its declared shape {list(pack.shape)}")

    @staticmethod
    def _compute_pack_bytes(pack: Pack) -> int:
        return len(pack.keys) * math.prod(pack.shape) * get_numpy_dtype(pack.dtype).itemsize

    def _read_pack(self, pack_index: int) -> np.ndarray:
        pack, name = self._packs[pack_index], _get_member_name(pack_index)
        dtype = get_numpy_dtype(pack.dtype)
        with self._reader.open_member(name) as member:
            header = npy.read_array_header_1_0(member) if npy.read_magic(member) == (1, 0) else None
            fills_member = member.tell() + self._compute_pack_bytes(pack) == self._reader.get_member_size(name)
            if header != ((len(pack.keys), *pack.shape), False, _get_storage_dtype(dtype)) or not fills_member:
                raise MalformedDataError(
                    f"{name} does not hold the {pack.dtype} values of shape {list(pack.shape)} declared"
                )
            member.seek(0)
            return npy.read_array(member, allow_pickle=False).view(dtype)
