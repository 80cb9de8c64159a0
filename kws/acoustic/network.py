"""A small time-delay network on numpy, with one HMM state for each triphone and 30 ms steps.

Nine spliced frames go through a linear layer; then residual blocks, each a five-tap filter on
every channel and a two-layer perceptron; then a linear bottleneck, which is the embedding.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from kws.acoustic.scorer import Encoder
from kws.acoustic.tied_states import TiedStates
from kws.audio.windows import Windowed, windows
from kws.base.compiled import kernel
from kws.base.types import Floats, Ints

STRIDE = 3
INPUT_BEFORE, INPUT_AFTER = 3, 5  # frames around the first of a step's three
INPUT_FRAMES = INPUT_BEFORE + 1 + INPUT_AFTER
TAPS = 5


def steps_ahead(block: int) -> int:
    """Most of each filter looks back, because looking ahead delays a live stream."""
    return 2 if block < 2 else 1


class Weights(NamedTuple):
    """Batch normalisation is folded in. Matrices are (inputs, outputs); blocks are stacked."""

    input: Floats
    input_bias: Floats
    filters: Floats  # (blocks, taps, width)
    up: Floats
    up_bias: Floats
    down: Floats
    down_bias: Floats
    bottleneck: Floats
    bottleneck_bias: Floats
    output: Floats
    output_bias: Floats


@kernel
def _filter_channels(rows: Floats, filters: Floats) -> Floats:
    """A depthwise convolution of (steps, width) with (taps, width), where it fits whole."""
    filtered = np.empty((max(0, len(rows) - TAPS + 1), rows.shape[1]), np.float32)
    for t in range(len(filtered)):
        for channel in range(rows.shape[1]):
            total = np.float32(0)
            for tap in range(TAPS):
                total += rows[t + tap, channel] * filters[tap, channel]
            filtered[t, channel] = total
    return filtered


@kernel
def _rectify(rows: Floats, bias: Floats) -> None:
    for t in range(len(rows)):
        for channel in range(len(bias)):
            value = rows[t, channel] + bias[channel]
            rows[t, channel] = value if value > 0 else np.float32(0)


class _NetworkEncoder:
    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self._layers = [Windowed(self._input, INPUT_BEFORE, INPUT_AFTER, stride=STRIDE)]
        for block in range(len(weights.filters)):
            ahead = steps_ahead(block)
            layer = Windowed(partial(self._block, block), TAPS - 1 - ahead, ahead, zeros=True)
            self._layers.append(layer)

    def push(self, rows: Floats, final: bool = False) -> Floats:
        for layer in self._layers:
            rows = layer.push(rows, final)
        return rows @ self._weights.bottleneck + self._weights.bottleneck_bias

    def _input(self, frames: Floats) -> Floats:
        spliced = np.ascontiguousarray(windows(frames, INPUT_FRAMES, STRIDE))
        return spliced @ self._weights.input + self._weights.input_bias

    def _block(self, block: int, rows: Floats) -> Floats:
        weights = self._weights
        hidden = _filter_channels(rows, weights.filters[block]) @ weights.up[block]
        _rectify(hidden, weights.up_bias[block])
        output: Floats = hidden @ weights.down[block]
        output += weights.down_bias[block]
        output += rows[TAPS - 1 - steps_ahead(block) :][: len(output)]
        return output


@dataclass(frozen=True, eq=False)
class Network:
    """A `Scorer`. Logits less log priors stand in for log likelihoods.

    The softmax's denominator is left out: it is the same for every path.
    """

    tying: TiedStates
    weights: Weights
    stride = STRIDE
    scale = 0.75

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "Network":
        return cls(TiedStates.from_arrays(arrays), Weights(*(arrays[n] for n in Weights._fields)))

    def to_arrays(self) -> dict[str, Any]:
        return self.tying.to_arrays() | self.weights._asdict()

    @property
    def width(self) -> int:
        return len(self.weights.output)

    @property
    def look_ahead(self) -> int:
        return INPUT_AFTER + STRIDE * sum(map(steps_ahead, range(len(self.weights.filters))))

    def encoder(self) -> Encoder:
        return _NetworkEncoder(self.weights)

    def scoring(self, states: Ints | None = None) -> Callable[[Floats], Floats]:
        chosen = slice(None) if states is None else states
        matrix = np.ascontiguousarray(self.scale * self.weights.output[:, chosen])
        log_prior = np.log(self.tying.prior, dtype=np.float32)
        bias = self.scale * (self.weights.output_bias - log_prior)[chosen]

        def score(embedding: Floats) -> Floats:
            scores: Floats = embedding @ matrix
            scores += bias
            return scores

        return score
