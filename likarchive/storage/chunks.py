"""HDF5's shuffle, gzip and fletcher32 filters.

They are applied here, and not by the library, so that chunks are coded on several cores and so that no chunk can
inflate beyond its declared size.
"""

import math
import os
import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from likarchive.numerics.arrays import Array

T = TypeVar("T")
R = TypeVar("R")
GZIP, SHUFFLE, FLETCHER32 = 1, 2, 3  # HDF5's numbers for them
GZIP_LEVEL = 1  # higher levels gain little on shuffled doubles
_CHUNK_CELLS = 2**16
_SAMPLE = 4096  # bytes that show whether the rest will compress


def chunk_shape(shape: Sequence[int]) -> tuple[int, ...]:
    """Whole trailing axes as far as they fit, so that a run of rows touches few chunks."""
    room, chunk = _CHUNK_CELLS, []
    for length in reversed(shape):
        chunk.append(math.ceil(length / math.ceil(length / room)))
        room = max(1, room // length)
    return tuple(reversed(chunk))


def in_parallel(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Threads suffice, since zlib and numpy release the interpreter's lock."""
    if len(items) < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        return list(pool.map(work, items))


def encoded(values: Array, chunk: tuple[int, ...]) -> bytes:
    """One chunk as the file stores it; a chunk at the array's edge is padded to full size."""
    if values.shape != chunk:
        values = np.pad(values, [(0, full - n) for full, n in zip(chunk, values.shape, strict=True)])
    planes = np.ascontiguousarray(values, "<f8").reshape(-1, 1).view(np.uint8).T
    packed = _deflated(np.ascontiguousarray(planes))
    return packed + _fletcher32(np.frombuffer(packed, np.uint8))


def _deflated(planes: Array) -> bytes:
    """One zlib stream. The low bytes of doubles are mostly noise, which is far quicker to store than to compress."""
    if planes.shape[1] <= _SAMPLE:
        return zlib.compress(planes.data, GZIP_LEVEL)
    parts = [b"\x78\x01"]  # RFC 1950's header
    for number, plane in enumerate(planes, 1):
        sample = plane[(len(plane) - _SAMPLE) // 2 :][:_SAMPLE]
        noise = len(zlib.compress(sample.data, GZIP_LEVEL)) > 0.9 * _SAMPLE
        deflater = zlib.compressobj(0 if noise else GZIP_LEVEL, wbits=-zlib.MAX_WBITS)
        end = zlib.Z_FINISH if number == len(planes) else zlib.Z_SYNC_FLUSH
        parts += deflater.compress(plane.data), deflater.flush(end)
    return b"".join([*parts, zlib.adler32(planes.data).to_bytes(4, "big")])


def decoded(stored: bytes, filters: Sequence[int], cells: int) -> Array:
    """The numbers in a chunk that went through ``filters``, in that order. Damage raises ValueError or zlib.error."""
    data = np.frombuffer(stored, np.uint8)
    for code in reversed(filters):
        if code == FLETCHER32:
            data, checksum = data[:-4], data[-4:]
            if _fletcher32(data) != checksum.tobytes():
                raise ValueError("a chunk fails its checksum")
        elif code == GZIP:
            inflater = zlib.decompressobj()
            data = np.frombuffer(inflater.decompress(data.data, 8 * cells + 8), np.uint8)
            if not inflater.eof:
                raise ValueError("a chunk does not decompress to its declared size")
        else:
            data = _unshuffled(data)
    if len(data) != 8 * cells:
        raise ValueError("a chunk does not have its declared size")
    return data.view("<f8")


def _unshuffled(data: Array) -> Array:
    whole = len(data) // 8 * 8  # a checksum that was added first stays at the end
    result = np.empty_like(data)
    result[whole:] = data[whole:]
    for byte, plane in enumerate(data[:whole].reshape(8, -1)):
        result[byte:whole:8] = plane
    return result


def _fletcher32(data: Array) -> bytes:
    """Over big-endian 16-bit words: their sum, and the sum of their running sums, modulo 65535."""
    width = 256
    padded = np.zeros(-(-len(data) // (2 * width)) * 2 * width, np.uint8)
    padded[: len(data)] = data
    words = padded.view(">u2").astype(np.uint32).reshape(-1, width)
    rows, columns = words.sum(1, dtype=np.uint32).astype(np.int64), words.sum(0, dtype=np.int64)
    total = int(rows.sum())
    places = width * int(rows % 65535 @ np.arange(len(rows))) + int(columns @ np.arange(width))
    sums = total, (len(data) + 1) // 2 * total - places
    # HDF5 folds its carries, so only data that are all zero give zero.
    return b"".join((total and (value - 1) % 65535 + 1).to_bytes(2, "little") for value in sums)
