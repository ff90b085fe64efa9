"""Arrays in an open file. HDF5 only says where their chunks lie; the bytes are read and checked here."""

import math
import os
import threading
import weakref
import zlib
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from h5py import h5d, h5t

from likarchive.errors import LikarchiveError, PathLike
from likarchive.model.ceilings import MAX_AXES, MAX_CELLS, check_cells
from likarchive.numerics.arrays import LAZY_CELLS, SLAB_CELLS, Array, LazyArray, blocks
from likarchive.storage.chunks import FLETCHER32, GZIP, SHUFFLE, decoded, in_parallel

RESTORE = "Get a fresh copy, or build it again from its recipe"
MAX_CHUNKS = 2**20  # in one dataset
_GZIP_RATIO = 1032  # the most that the deflate format can shrink anything


class OpenFile:
    """A file that stays open for as long as an array needs it, so that replacing it on disk changes nothing."""

    def __init__(self, path: PathLike) -> None:
        self.path = path
        self.stream = open(path, "rb", buffering=0)  # noqa: SIM115
        self.size = os.fstat(self.stream.fileno()).st_size
        self._lock = threading.Lock()
        weakref.finalize(self, self.stream.close)

    def read(self, offset: int, size: int) -> bytes:
        with self._lock:
            self.stream.seek(offset)
            return self.stream.read(size)


class _Chunk(NamedTuple):
    corner: tuple[int, ...]
    offset: int
    size: int
    filters: Sequence[int]
    cells: int


def check_storage(dataset: h5d.DatasetID) -> list[int]:
    """The dataset's filters. Call this first: even asking a virtual dataset for its shape can open other files."""
    properties = dataset.get_create_plist()
    if properties.get_layout() == h5d.VIRTUAL or properties.get_external_count():
        kind = "uses external storage" if properties.get_external_count() else "is a virtual dataset"
        raise LikarchiveError(f"it {kind}, and an archive never reads another file", RESTORE)
    filters = [properties.get_filter(index)[0] for index in range(properties.get_nfilters())]
    if len({GZIP, SHUFFLE, FLETCHER32}.intersection(filters)) < len(filters):
        raise LikarchiveError("it uses a filter other than gzip, shuffle and fletcher32, once each", RESTORE)
    return filters


class StoredArray:
    """A float64 dataset, which is refused before any allocation unless the file can hold all of it."""

    def __init__(self, file: OpenFile, path: str, dataset: h5d.DatasetID) -> None:
        filters = check_storage(dataset)
        self.shape: tuple[int, ...] = dataset.shape or ()
        self.size = math.prod(self.shape)
        if dataset.get_type() != h5t.IEEE_F64LE or not 0 < len(self.shape) <= MAX_AXES + 1 or not self.size:
            raise LikarchiveError("it is not an array of little-endian 64-bit floats", RESTORE)
        check_cells(self.shape, "it", RESTORE)
        self._file, self._path = file, path
        self._checksums: dict[int, int] = {}
        self._bands: dict[int, list[_Chunk]] = defaultdict(list)
        properties = dataset.get_create_plist()
        chunks = self._chunks(dataset, filters) if properties.get_layout() == h5d.CHUNKED else self._runs(dataset)
        for chunk in chunks:
            least = 8 * chunk.cells / (_GZIP_RATIO if GZIP in chunk.filters else 1)
            if not least <= chunk.size <= min(file.size - chunk.offset, 9 * chunk.cells + 1024):
                raise LikarchiveError("the file is damaged: a chunk cannot hold what it declares", RESTORE)
            self._bands[chunk.corner[0]].append(chunk)
        self.stored_bytes = sum(chunk.size for chunk in chunks)

    def _chunks(self, dataset: h5d.DatasetID, filters: list[int]) -> list[_Chunk]:
        self._chunk = dataset.get_create_plist().get_chunk()
        cells = math.prod(self._chunk)
        count = math.prod(-(-n // step) for n, step in zip(self.shape, self._chunk, strict=True))
        if cells > LAZY_CELLS or count > MAX_CHUNKS or count * cells > 2 * MAX_CELLS:
            raise LikarchiveError(
                f"it has {count:,} chunks of {cells:,} cells; the limits are {MAX_CHUNKS:,} and {LAZY_CELLS:,}", RESTORE
            )
        found: dict[tuple[int, ...], _Chunk] = {}

        def note(info: Any) -> bool | None:
            corner = info.chunk_offset
            stray = any(i >= n or i % step for i, n, step in zip(corner, self.shape, self._chunk, strict=True))
            if stray or corner in found:
                found.clear()
                return True  # ends the iteration
            applied = [code for bit, code in enumerate(filters) if not info.filter_mask >> bit & 1]
            found[corner] = _Chunk(corner, info.byte_offset, info.size, applied, cells)
            return None

        dataset.chunk_iter(note)
        if len(found) != count:
            raise LikarchiveError(f"only {len(found):,} of its {count:,} chunks were written", RESTORE)
        return list(found.values())

    def _runs(self, dataset: h5d.DatasetID) -> list[_Chunk]:
        """A contiguous dataset, as chunks of whole rows."""
        offset, row = dataset.get_offset(), self.size // self.shape[0]
        if offset is None:
            raise LikarchiveError("its values were not written, in contiguous or chunked storage", RESTORE)
        runs = blocks(self.shape[0], row)
        self._chunk = (runs[0].stop, *self.shape[1:])
        sizes = [(run.start, (run.stop - run.start) * row) for run in runs]
        return [_Chunk((i, *[0] * len(self.shape[1:])), offset + 8 * i * row, 8 * n, (), n) for i, n in sizes]

    def lazy(self) -> LazyArray:
        band = self._chunk[0] * self.size // self.shape[0]
        return LazyArray(self.shape, self.rows, min(max(1, SLAB_CELLS // band) * band, LAZY_CELLS))

    def whole(self) -> Array:
        return self.rows(0, self.shape[0])

    def rows(self, start: int, stop: int) -> Array:
        result = np.empty((max(stop - start, 0), *self.shape[1:]))

        def place(chunk: _Chunk) -> None:
            row, *rest = chunk.corner
            values = self._values(chunk)[max(start - row, 0) :]
            corner = max(row - start, 0), *rest
            target = result[tuple(slice(i, i + n) for i, n in zip(corner, values.shape, strict=True))]
            target[...] = values[tuple(map(slice, target.shape))]

        step = self._chunk[0]
        in_parallel(place, [chunk for row in range(start - start % step, stop, step) for chunk in self._bands[row]])
        return result

    def _values(self, chunk: _Chunk) -> Array:
        try:
            stored = self._file.read(chunk.offset, chunk.size)
            # The first reading is the one that the digest vouches for.
            checksum = zlib.crc32(stored)
            if self._checksums.setdefault(chunk.offset, checksum) == checksum:
                return decoded(stored, chunk.filters, chunk.cells).reshape(-1, *self._chunk[1:])
        except (OSError, ValueError, zlib.error) as error:
            raise LikarchiveError(f"the file is damaged: {error}", RESTORE, self._file.path, self._path) from error
        raise LikarchiveError("the file has changed since it was loaded", "Load it again", self._file.path, self._path)
