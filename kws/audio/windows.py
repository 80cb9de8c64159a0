"""Running a function that needs context over a stream that arrives in blocks."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import as_strided

from kws.base.types import Floats


class Windowed:
    """Gives the same result however the stream is cut.

    `function` takes rows with their context and returns one result for each whole window of
    `before + 1 + after` rows, `stride` rows apart. The stream's ends are padded with its first
    and last rows, or with zeros; `tail` is how many rows are added at the end.
    """

    def __init__(
        self,
        function: Callable[[Floats], Floats],
        before: int,
        after: int,
        *,
        stride: int = 1,
        zeros: bool = False,
        tail: int | None = None,
    ) -> None:
        self._function, self._before, self._stride, self._zeros = function, before, stride, zeros
        self._context = before + after
        self._tail = after if tail is None else tail
        self._held: Floats | None = None

    def push(self, rows: Floats, final: bool = False) -> Floats:
        if self._held is None and len(rows):
            self._held = self._padding(rows[:1], self._before)
        if self._held is not None:
            last = rows[-1:] if len(rows) else self._held[-1:]
            rows = np.concatenate([self._held, rows, self._padding(last, self._tail * final)])
            count = window_count(len(rows), self._context + 1, self._stride)
            self._held = None if final else rows[count * self._stride :].copy()
        return self._function(rows)

    def _padding(self, row: Floats, count: int) -> Floats:
        return np.zeros((count, *row.shape[1:]), row.dtype) if self._zeros else row.repeat(count, 0)


def window_count(rows: int, width: int, stride: int = 1) -> int:
    return max(0, (rows - width) // stride + 1)


def windows(rows: Floats, width: int, stride: int = 1) -> Floats:
    """Each run of `width` rows, flattened into one row. A view; empty if there are too few."""
    rows = np.ascontiguousarray(rows)
    size = rows.shape[1] if rows.ndim > 1 else 1
    shape = (window_count(len(rows), width, stride), width * size)
    return as_strided(rows, shape, (stride * size * rows.itemsize, rows.itemsize), writeable=False)
