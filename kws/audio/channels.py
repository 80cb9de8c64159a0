"""Sparing the work for a channel that is only a copy of another."""

import numpy as np

from kws.base.types import SAMPLE_RATE, Floats

_CELL = SAMPLE_RATE // 10  # channels are compared on a fixed grid, so blocks do not matter
_UNEXPLAINED = 1e-3  # share of a copy's power; allows for lossy codecs
_ROUNDING = _CELL * (2 / 32768) ** 2
_MOST_GAIN = 1.5  # in power: a louder channel is the original, and the quieter its crosstalk


class DuplicateChannelFilter:
    """Silences a channel for as long as it has only repeated an earlier one, at any gain."""

    def __init__(self, channels: int) -> None:
        self._copies = np.tri(channels, k=-1, dtype=bool)  # [later, earlier]
        self._held: Floats = np.zeros((0, channels), np.float32)

    def push(self, samples: Floats, final: bool) -> Floats:
        """(samples, channels), up to 0.1 s late."""
        if not (len(self._held) or self._copies.any()):
            return samples
        samples = np.concatenate([self._held, samples])
        ready = len(samples) - (len(samples) % _CELL if self._copies.any() and not final else 0)
        samples, self._held = samples[:ready], samples[ready:]
        for start in range(0, ready, _CELL):
            cell = samples[start : start + _CELL]
            products = cell.T.astype(np.float64) @ cell
            power = products.diagonal()
            unexplained = power[:, None] - products**2 / np.maximum(power, 1e-30)
            self._copies &= unexplained <= _UNEXPLAINED * power[:, None] + _ROUNDING
            self._copies &= power[:, None] <= _MOST_GAIN * power + _ROUNDING
            cell[:, self._copies.any(axis=1)] = 0
        return samples
