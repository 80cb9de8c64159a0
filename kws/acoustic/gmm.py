"""Gaussian mixtures with diagonal covariances, over a linear projection of spliced frames."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from kws.acoustic.scorer import Encoder
from kws.acoustic.tied_states import TiedStates
from kws.audio.features import SPLICE, spliced_projection
from kws.base.types import Floats, Ints

POSITIONS = 3
_FRAMES_AT_ONCE = 400


class Mixtures(NamedTuple):
    """A state that needs fewer components than the others gives the rest a weight of 0."""

    weights: Floats  # (states, components)
    means: Floats  # (states, components, dimensions)
    variances: Floats

    def coefficients(self) -> Floats:
        """(components, states, 2 x dimensions + 1): log densities are linear in `expand(x)`."""
        with np.errstate(divide="ignore"):
            log_weights = np.maximum(np.log(self.weights), -1e10)
        spread = np.log(2 * np.pi * self.variances) + self.means**2 / self.variances
        constants = log_weights - spread.sum(axis=2) / 2
        parts = [self.means / self.variances, -0.5 / self.variances, constants[..., None]]
        return np.ascontiguousarray(np.concatenate(parts, axis=2).swapaxes(0, 1), np.float32)

    def moments(self) -> tuple[Floats, Floats]:
        """The mean and variance of each state's whole mixture."""
        weights = self.weights[..., None]
        mean = (weights * self.means).sum(axis=1)
        return mean, (weights * (self.variances + (self.means - mean[:, None]) ** 2)).sum(axis=1)


def expand(points: Floats) -> Floats:
    """(points, dimensions) to (points, 2 x dimensions + 1): x, x squared and 1."""
    return np.hstack([points, points**2, np.ones((len(points), 1), points.dtype)])


def log_densities(points: Floats, coefficients: Floats) -> Floats:
    """(points, dimensions) to log densities (points, states), summed over the components."""
    flat = expand(points) @ coefficients.reshape(-1, coefficients.shape[2]).T
    scores = flat.reshape(len(points), *coefficients.shape[:2])
    best = scores.max(axis=1, keepdims=True)
    # Not scipy's logsumexp: this is the inner loop, and the floor keeps slow subnormals out.
    return np.asarray(best[:, 0] + np.log(np.exp(np.maximum(scores - best, -60)).sum(axis=1)))


def _best_component(points: Floats, components: Floats) -> Floats:
    """(points, states), with a product for each component so that the maximum stays in cache."""
    scores = np.empty((len(points), components.shape[2]), np.float32)
    scratch = np.empty_like(scores[:_FRAMES_AT_ONCE])
    for start in range(0, len(points), _FRAMES_AT_ONCE):
        expanded = expand(points[start : start + _FRAMES_AT_ONCE])
        best = np.matmul(expanded, components[0], out=scores[start : start + _FRAMES_AT_ONCE])
        for component in components[1:]:
            np.maximum(best, np.matmul(expanded, component, out=scratch[: len(best)]), out=best)
    return scores


@dataclass(frozen=True, eq=False)
class Gmm:
    """A `Scorer`. For search, each mixture is scored by its best component, as Viterbi does."""

    tying: TiedStates
    projection: Floats  # (9 x bands, dimensions): DCT and deltas, or DCT, LDA and MLLT, in one
    mixtures: Mixtures
    stride = 1
    look_ahead = SPLICE
    scale = 0.12

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "Gmm":
        mixtures = Mixtures(*(arrays[name] for name in Mixtures._fields))
        return cls(TiedStates.from_arrays(arrays), arrays["projection"], mixtures)

    def to_arrays(self) -> dict[str, Any]:
        return self.tying.to_arrays() | self.mixtures._asdict() | {"projection": self.projection}

    @property
    def width(self) -> int:
        return int(self.projection.shape[1])

    @cached_property
    def coefficients(self) -> Floats:
        return self.mixtures.coefficients()

    def encoder(self) -> Encoder:
        return spliced_projection(self.projection)

    def scoring(self, states: Ints | None = None) -> Callable[[Floats], Floats]:
        chosen = self.coefficients if states is None else self.coefficients.take(states, axis=1)
        scaled = np.ascontiguousarray(chosen.mT) * np.float32(self.scale)
        return lambda points: _best_component(points, scaled)
