"""Turning cues into a probability, and a wanted false-alarm rate into a threshold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kws.base.types import Flags, Floats, Ints

_LENGTH_EDGES = (5, 6, 8)  # in phones: short keywords raise far more false alarms than long ones
_NEWTON_STEPS = 30


def length_counts(lengths: Sequence[int] | Ints) -> Ints:
    """How many keywords fall in each class of length."""
    return np.bincount(np.digitize(lengths, _LENGTH_EDGES), minlength=len(_LENGTH_EDGES) + 1)


class FalseAlarms(NamedTuple):
    """What a measure made of the false candidates in held-out speech."""

    scores: Floats
    lengths: Ints  # of their keywords, in phones
    exposure: Floats  # keyword-hours, by length class

    def threshold(self, rate: float, lengths: Sequence[int]) -> float:
        """The lowest at which keywords of these lengths should keep to `rate` FA/KW/HR."""
        if not len(self.scores):
            return 0.0
        counts = length_counts(lengths) * (self.exposure > 0)
        shares = counts if counts.any() else self.exposure
        each = shares / shares.sum() / np.maximum(self.exposure, 1e-9)
        order = np.argsort(-self.scores)
        rates = each[np.digitize(self.lengths[order], _LENGTH_EDGES)].cumsum()
        first_too_many = min(int(np.searchsorted(rates, rate, side="right")), len(order) - 1)
        return float(self.scores[order[first_too_many]]) + 1e-6


def logistic(log_odds: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(log_odds / 2))


def fit_logistic(cues: Floats, right: Flags, prior: Floats, stiffness: Floats) -> Floats:
    """Logistic regression, held near `prior` so that it is safe with a handful of examples."""

    def loss(weights: Floats) -> float:
        misfit = np.logaddexp(0, np.where(right, -1, 1) * (cues @ weights)).sum()
        return float(misfit + stiffness @ (weights - prior) ** 2 / 2)

    weights = prior
    for _ in range(_NEWTON_STEPS):
        chances = logistic(cues @ weights)
        gradient = cues.T @ (chances - right) + stiffness * (weights - prior)
        curvature = (cues.T * chances * (1 - chances)) @ cues + np.diag(stiffness)
        step = np.linalg.solve(curvature, gradient)
        weights = min((weights - step / 2**halvings for halvings in range(8)), key=loss)
    return weights


@dataclass(frozen=True, eq=False)
class Calibration:
    """For one scorer."""

    weights: Floats
    false_alarms: Mapping[str, FalseAlarms]  # by measure

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "Calibration":
        false_alarms = {
            measure: FalseAlarms(arrays[measure], arrays["lengths"], arrays["exposure"])
            for measure in ("calibrated", "posterior")
        }
        return cls(arrays["weights"], false_alarms)

    def to_arrays(self) -> dict[str, Any]:
        _, lengths, exposure = self.false_alarms["calibrated"]
        scores = {name: each.scores.astype(np.float32) for name, each in self.false_alarms.items()}
        return scores | {"weights": self.weights, "lengths": lengths, "exposure": exposure}
