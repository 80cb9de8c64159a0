"""Removing the level and the channel from a stream, with 0.2 s of look-ahead.

The running mean of the log energies weights each frame by a root of its power. So pauses count
for little without any threshold, and a change of gain changes nothing.
"""

import numpy as np

from kws.audio.windows import Windowed
from kws.base.compiled import kernel
from kws.base.types import Floats

LOOK_AHEAD = 20  # frames
_DECAY = 1 - 1 / 600  # forgets a speaker in about six seconds
_LOUDNESS_POWER = 0.3
_PRIOR_FRAMES = 60.0  # a single word's mean is mostly its phones, so lean on the prior mean
_FLOOR = -9.0  # makes digital silence look like a very quiet room


@kernel
def _running_means(frames: Floats, prior_mean: Floats, sums: Floats, weights: Floats) -> Floats:
    """`sums` and `weights` (their sum, and the sum of their squares) carry over between calls."""
    means = np.empty_like(frames)
    bands = frames.shape[1]
    for t in range(len(frames)):
        loudest = frames[t, 0]
        for band in range(bands):
            loudest = max(loudest, frames[t, band])
        weight = np.exp(_LOUDNESS_POWER * loudest)
        weights[0] = _DECAY * weights[0] + weight
        weights[1] = _DECAY**2 * weights[1] + weight**2
        level, scale = 0.0, 1 / weights[0]
        for band in range(bands):
            sums[band] = _DECAY * sums[band] + weight * frames[t, band]
            level += sums[band] * scale / bands
        seen = weights[0] ** 2 / weights[1]
        trust = seen / (seen + _PRIOR_FRAMES)
        for band in range(bands):
            means[t, band] = trust * sums[band] * scale + (1 - trust) * (prior_mean[band] + level)
    return means


def mean_spectrum(frames: Floats) -> Floats:
    """(frames, bands) of log energies to their weighted mean (bands,), less its level."""
    mean = np.average(frames, axis=0, weights=np.exp(_LOUDNESS_POWER * frames.max(axis=1)))
    return np.asarray(mean - mean.mean(), np.float32)


class Normaliser:
    """Log energies (frames, bands) in and out. `prior_mean` is a typical `mean_spectrum`."""

    def __init__(self, prior_mean: Floats) -> None:
        self._prior_mean = prior_mean
        self._sums, self._weights = np.zeros(len(prior_mean)), np.zeros(2)
        self._frames = Windowed(lambda rows: rows[:-LOOK_AHEAD], 0, LOOK_AHEAD)
        self._means = Windowed(lambda rows: rows[LOOK_AHEAD:], 0, LOOK_AHEAD)

    def push(self, frames: Floats, final: bool = False) -> Floats:
        means = _running_means(frames, self._prior_mean, self._sums, self._weights)
        centred = self._frames.push(frames, final) - self._means.push(means, final)
        return np.maximum(centred, _FLOOR, out=centred)


@kernel
def _block_offset(samples: Floats, offset: Floats) -> Floats:
    centred = np.empty(len(samples), np.float32)
    mean = offset[0]
    for i in range(len(samples)):
        centred[i] = samples[i] - mean
        mean = 0.99 * mean + 0.01 * samples[i]
    offset[0] = mean if abs(mean) > 1e-30 else 0.0  # subnormal numbers are slow
    return centred


class OffsetRemover:
    """A 13 Hz high-pass filter: a DC offset would leak through the window into quiet speech."""

    def __init__(self) -> None:
        self._offset: Floats | None = None

    def push(self, samples: Floats) -> Floats:
        if not len(samples):
            return samples
        if self._offset is None:
            self._offset = np.array([samples[0]], np.float64)
        return _block_offset(np.require(samples, np.float32, ["C", "W"]), self._offset)
