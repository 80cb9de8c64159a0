"""The paper's confidence equations. Log likelihoods are per frame, in the GMM's feature space."""

import numpy as np

from kws.base.types import Floats, Ints

_SMALLEST_DENOMINATOR = 1.0  # equation (4) has a pole at 0; typical values are near 55
_BACK_OFF_SEGMENTS = 10.0  # a unit seen this often counts as much as the level above it
_SMALLEST_VARIANCE = 1e-8


def mean_log_likelihood(anti_phones: Floats) -> Floats:
    """Equation (3), over the last axis."""
    return np.asarray(anti_phones.mean(axis=-1))


def log_mean_exp(anti_phones: Floats) -> Floats:
    """Equation (9), over the last axis."""
    return np.asarray(np.logaddexp.reduce(anti_phones, axis=-1) - np.log(anti_phones.shape[-1]))


def phone_confidence(own: Floats, anti: Floats) -> Floats:
    """Equation (4): (Lp - La) / |Lp|."""
    return np.asarray((own - anti) / np.maximum(np.abs(own), _SMALLEST_DENOMINATOR))


def word_confidence(phones: Floats, f: float) -> float:
    """Equations (5) and (7): (1/f) log mean exp(f cm). With f negative it is a soft minimum."""
    return float(log_mean_exp(f * phones) / f)


def normalised_confidence(confidence: Floats, mean: Floats, deviation: Floats, a: float) -> Floats:
    """Equation (6)."""
    return np.asarray((confidence - mean) / deviation + a)


def triphone_statistics(
    confidences: Floats, triphones: Ints, phone_of: Ints
) -> tuple[Floats, Floats]:
    """The mean and deviation for equation (6), backed off to the phone and then to all phones.

    `triphones` says what each sample is; `phone_of` gives the phone of every possible triphone.
    """

    def shrunk(groups: Ints, size: int, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
        count = np.bincount(groups, minlength=size) + _BACK_OFF_SEGMENTS
        mean = (np.bincount(groups, confidences, size) + _BACK_OFF_SEGMENTS * mean) / count
        squares = np.bincount(groups, (confidences - mean[groups]) ** 2, size)
        return mean, (squares + _BACK_OFF_SEGMENTS * variance) / count

    overall = np.asarray(confidences.mean()), np.asarray(confidences.var())
    mean, variance = shrunk(phone_of[triphones], int(phone_of.max()) + 1, *overall)
    mean, variance = shrunk(triphones, len(phone_of), mean[phone_of], variance[phone_of])
    return mean, np.sqrt(np.maximum(variance, _SMALLEST_VARIANCE))
