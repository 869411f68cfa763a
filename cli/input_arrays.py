"""Reads the `.npz` file of `dy2lab run --inputs`."""

from __future__ import annotations

import zipfile

import numpy as np

from ..core.base.errors import Dy2labError
from ..core.orchestration.save_inputs import InputArrays


def read_input_arrays(path: str) -> InputArrays:
    """Return the arrays in the file at `path`, which `numpy.savez` wrote. No pickle is loaded."""
    try:
        with open(path, "rb") as file:
            if not zipfile.is_zipfile(file):
                raise Dy2labError(f"{path} is not an .npz file. Write it with `numpy.savez(path, x=array)`.")
            file.seek(0)
            arrays = dict(np.load(file, allow_pickle=False))
    except Dy2labError:
        raise
    except Exception as error:  # zipfile, zlib and NumPy's header parser have no common error type
        raise Dy2labError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}") from error
    if not arrays:
        raise Dy2labError(f"{path} has no arrays.")
    for name, array in arrays.items():
        if not isinstance(array, np.ndarray) or array.dtype.kind not in "biufc":
            raise Dy2labError(f"The entry {name!r} of {path} must be an array of numbers or booleans.")
    return InputArrays(path, {name: array.astype(array.dtype.newbyteorder("=")) for name, array in arrays.items()})
