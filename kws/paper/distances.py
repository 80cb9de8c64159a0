"""Distances between phone models: equations (8) and (10)."""

import numpy as np

from kws.acoustic.gmm import POSITIONS, Gmm
from kws.acoustic.tied_states import PAUSES
from kws.base.types import Floats, Ints


def bhattacharyya(mean1: Floats, variance1: Floats, mean2: Floats, variance2: Floats) -> Floats:
    """Equation (8), repaired, for diagonal Gaussians whose dimensions are the last axis.

    (1/8) d' S^-1 d + (1/2) ln(det S / sqrt(det S1 det S2)), with S = (S1 + S2) / 2.
    """
    variance = (variance1 + variance2) / 2
    apart = (mean1 - mean2) ** 2 / variance / 8
    unlike = np.log(variance / np.sqrt(variance1 * variance2)) / 2
    return np.asarray((apart + unlike).sum(axis=-1))


def bhattacharyya_distances(monophones: Gmm) -> Floats:
    """(phones, phones): each state's mixture is matched by one Gaussian; states are summed."""
    mean, variance = (
        moment.reshape(-1, POSITIONS * moment.shape[1])[len(PAUSES) :].astype(float)
        for moment in monophones.mixtures.moments()
    )
    return bhattacharyya(mean[:, None], variance[:, None], mean, variance)


def likelihood_distances(phones: Ints, likelihoods: Floats) -> Floats:
    """Equation (10): [l(X_D|D) - l(X_D|E)] + [l(X_E|E) - l(X_E|D)] for every two phones.

    `likelihoods` is (segments, phones), per frame; `phones` says what each segment is.
    """
    size = likelihoods.shape[1]
    means = np.zeros((size, size))
    np.add.at(means, phones, likelihoods)
    means /= np.maximum(np.bincount(phones, minlength=size), 1)[:, None]
    loss = np.diag(means)[:, None] - means
    return np.asarray(np.maximum(loss + loss.T, 0))
