"""Turning features into a probability, and a wanted false-alarm rate into a threshold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from kws.base.types import Flags, Floats, Ints

_LENGTH_EDGES = (5, 6, 8)  # in phones: short keywords raise far more false alarms than long ones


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


def fit_logistic(terms: Floats, right: Flags, prior: Floats, stiffness: Floats) -> Floats:
    """Logistic regression on (examples, terms), held near `prior` so that a handful are safe."""
    from scipy.optimize import minimize

    def loss(weights: Floats) -> tuple[float, Floats]:
        log_odds, pull = terms @ weights, stiffness * (weights - prior)
        cross_entropy = np.logaddexp(0, np.where(right, -log_odds, log_odds)).sum()
        gradient = terms.T @ (expit(log_odds) - right) + pull
        return float(cross_entropy + pull @ (weights - prior) / 2), gradient

    return minimize(loss, prior.astype(np.float64), jac=True, method="BFGS").x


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
