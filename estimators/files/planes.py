"""Arrays as compressed blocks of bytes.

The low bytes of floats are noise and the high bytes of most numbers repeat. So a long array is
cut into planes, of every item's first byte, second byte and so on, and only the planes that
will shrink are compressed.
"""

import math
import re
import struct
import sys
import zlib
from typing import Any

import numpy as np

from ..typing import Array
from .limits import Budget

PLANES_FROM = 256  # items
SAMPLE = 1024  # bytes by which a block is judged
LENGTH = struct.Struct("<Q")
DTYPES = re.compile(r"\|[biu]1|<[iuf][248]|(\|S|<U)[1-9]\d{0,8}|<[mM]8(\[\d{0,9}[a-zA-Z]{1,2}\])?")


def is_storable(dtype: np.dtype[Any]) -> bool:
    """Tell whether a dtype has a fixed width and means the same on every machine."""
    return dtype.kind != "T" and DTYPES.fullmatch(dtype.newbyteorder("<").str) is not None


def write_array(array: Array, blocks: list[bytes]) -> dict[str, Any]:
    """Append an array's blocks, and return what `Blocks.read_array` needs to know of it."""
    dtype, order = array.dtype.newbyteorder("<"), "F" if array.flags.fnc else "C"
    data = (array.T if order == "F" else array).astype(dtype, copy=False).ravel().view(np.uint8)
    n_planes = _count_planes(dtype, len(data))
    strategy = zlib.Z_RLE if n_planes > 1 and dtype.kind != "U" else zlib.Z_DEFAULT_STRATEGY
    for plane in data.reshape(-1, n_planes).T:
        write_block(plane.tobytes(), blocks, strategy)
    return {"dtype": dtype.str, "shape": array.shape, "order": order}


def write_block(data: bytes, blocks: list[bytes], strategy: int = zlib.Z_DEFAULT_STRATEGY) -> None:
    """Append a length and the data, which is deflated if and only if it is then shorter."""
    sample = np.frombuffer(data, np.uint8)[:: len(data) // SAMPLE + 1]
    shares = np.bincount(sample) / (len(sample) or 1)
    if shares @ shares > 1 / 100:  # the chance that two bytes are equal, which in noise is 1/256
        compressor = zlib.compressobj(1, wbits=-zlib.MAX_WBITS, strategy=strategy)
        data = min(data, compressor.compress(data) + compressor.flush(), key=len)
    blocks += LENGTH.pack(len(data)), data


class Blocks:
    """Reads blocks in the order in which they were written."""

    def __init__(self, data: memoryview, budget: Budget) -> None:
        self.rest, self.budget = data, budget

    def read_array(self, dtype: str, shape: list[int], order: str) -> Array:
        """Return the next array, in native byte order."""
        if not DTYPES.fullmatch(dtype) or order not in ("C", "F"):
            raise ValueError(f"an array has the dtype {dtype!r:.40} and the order {order!r:.40}")
        if len(shape) > 32 or not all(type(length) is int and length >= 0 for length in shape):
            raise ValueError(f"an array has the shape {shape!r:.80}")
        kind = np.dtype(dtype)
        self.budget.take(math.prod(filter(None, shape)) * kind.itemsize)
        data = np.empty(math.prod(shape) * kind.itemsize, np.uint8)
        for plane in data.reshape(-1, _count_planes(kind, len(data))).T:
            plane[:] = np.frombuffer(self.read_block(len(plane)), np.uint8)
        largest = {"b": 1, "U": sys.maxunicode}.get(kind.kind)
        if largest and data.view("<u4" if kind.kind == "U" else "u1").max(initial=0) > largest:
            raise ValueError(f"an array holds bytes that are no value of dtype {dtype}")
        items = data.view(kind).astype(kind.newbyteorder("="), copy=False)
        return items.reshape(shape) if order == "C" else items.reshape(shape[::-1]).T

    def read_block(self, size: int) -> bytes | memoryview:
        """Return the next block, which must hold `size` bytes. No more than that are inflated."""
        (length,) = LENGTH.unpack(self._take(LENGTH.size))
        stored = self._take(length)
        if length == size:
            return stored
        inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        data = inflater.decompress(stored, size + 1)
        if len(data) != size or not inflater.eof or inflater.unused_data:
            raise ValueError(f"a block does not hold the {size} bytes that it should")
        return data

    def _take(self, size: int) -> memoryview:
        if size > len(self.rest):
            raise ValueError("a block reaches past the end of the file")
        taken, self.rest = self.rest[:size], self.rest[size:]
        return taken


def _count_planes(dtype: np.dtype[Any], n_bytes: int) -> int:
    width = {"S": 1, "U": 4}.get(dtype.kind, dtype.itemsize)
    return width if n_bytes >= PLANES_FROM * width else 1
