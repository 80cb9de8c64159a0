"""LDA, which keeps the directions that tell states apart, and MLLT, which decorrelates them."""

import numpy as np
import scipy.linalg

from kws.base.types import Floats
from kws.training.statistics import ScatterSums

_RIDGE = 1e-4
_MLLT_PASSES = 20


def _ridged(covariance: Floats) -> Floats:
    size = covariance.shape[-1]
    return np.asarray(covariance + _RIDGE * (np.trace(covariance) / size + 1e-6) * np.eye(size))


def lda(sums: ScatterSums, dimensions: int) -> Floats:
    """(inputs, dimensions), scaled so that the variance within states is 1."""
    frames = max(sums.counts.sum(), 1)
    means = sums.sums / np.maximum(sums.counts, 1)[:, None]
    centre = sums.sums.sum(axis=0) / frames
    explained = sums.sums.T @ means / frames
    within = sums.scatters.sum(axis=0) / frames - explained
    vectors = scipy.linalg.eigh(explained - np.outer(centre, centre), _ridged(within))[1]
    return np.asarray(vectors[:, ::-1][:, :dimensions])


def mllt(sums: ScatterSums) -> Floats:
    """The square transform, of determinant 1, under which diagonal covariances lose the least.

    Gales' row-by-row update for semi-tied covariances, with one Gaussian for each state.
    """
    size = sums.sums.shape[1]
    rows = np.eye(size)
    if not (enough := sums.counts > 2 * size).any():
        return rows
    counts = sums.counts[enough]
    means = sums.sums[enough] / counts[:, None]
    covariances = sums.scatters[enough] / counts[:, None, None] - means[:, :, None] * means[:, None]
    covariances += _RIDGE * np.eye(size)
    for _ in range(_MLLT_PASSES):
        variances = ((rows @ covariances) * rows).sum(axis=2)
        weighted = np.tensordot((counts[:, None] / variances).T, covariances, axes=1)
        for i in range(size):
            cofactor = np.linalg.inv(rows)[:, i]
            direction = np.linalg.solve(weighted[i], cofactor)
            rows[i] = direction * np.sqrt(counts.sum() / (direction @ cofactor))
    return np.asarray(rows.T / np.exp(np.linalg.slogdet(rows)[1] / size))
