"""The M step for Gaussian mixtures, and mixture splitting. Every count has a floor."""

import numpy as np

from kws.acoustic.gmm import Mixtures
from kws.base.types import Floats

_FEWEST_FRAMES = 8.0  # a component with fewer is dropped
_FRAMES_PER_COMPONENT = 40
_VARIANCE_FLOOR = 0.02  # of the overall variance
_SPLIT_DISTANCE = 0.2  # in standard deviations


def mean_and_variance(moments: Floats) -> tuple[Floats, Floats]:
    """From sums of x, x squared and 1, which lie along the last axis."""
    size = moments.shape[-1] // 2
    averages = moments / np.maximum(moments[..., -1:], 1e-10)
    return averages[..., :size], averages[..., size:-1] - averages[..., :size] ** 2


def variance_floor(moments: Floats) -> Floats:
    overall = mean_and_variance(moments.reshape(-1, moments.shape[-1]).sum(axis=0))[1]
    return np.asarray(np.maximum(_VARIANCE_FLOOR * overall, 1e-6))


def estimate(moments: Floats) -> Mixtures:
    """`moments` is (states, components, 2D + 1). A state with no data gets the overall Gaussian."""
    moments = moments.astype(np.float64)
    overall, floor = moments.sum(axis=(0, 1)), variance_floor(moments)
    starved = moments[..., -1].max(axis=1) < _FEWEST_FRAMES
    moments[starved, 0] = moments[starved].sum(axis=1) + 2 * _FEWEST_FRAMES * overall / overall[-1]
    counts = np.where(moments[..., -1] < _FEWEST_FRAMES, 0, moments[..., -1])
    means, variances = mean_and_variance(moments)
    return Mixtures(
        (counts / counts.sum(axis=1, keepdims=True)).astype(np.float32),
        means.astype(np.float32),
        np.maximum(variances, floor).astype(np.float32),
    )


def split(mixtures: Mixtures, frames: Floats, components: int) -> Mixtures:
    """Halve the heaviest components until each state has as many as its `frames` allow."""
    extra = max(0, components - mixtures.weights.shape[1])
    weights = np.pad(mixtures.weights, [(0, 0), (0, extra)])
    means, variances = (np.pad(a, [(0, 0), (0, extra), (0, 0)], "edge") for a in mixtures[1:])
    wanted = np.minimum(components, frames // _FRAMES_PER_COMPONENT)
    random = np.random.default_rng(components)
    while len(states := np.flatnonzero((weights > 0).sum(axis=1) < wanted)):
        old = states, weights[states].argmax(axis=1)
        new = states, weights[states].argmin(axis=1)
        shift = _SPLIT_DISTANCE * np.sqrt(variances[old]) * random.normal(size=means[old].shape)
        weights[old] = weights[new] = weights[old] / 2
        means[old], means[new] = means[old] - shift, means[old] + shift
        variances[new] = variances[old]
    return Mixtures(weights, means, variances)
