"""What the decoder and the confidence measures need from an acoustic model."""

from collections.abc import Callable
from typing import Protocol

from kws.acoustic.units import Units
from kws.base.types import Floats, Ints


class Encoder(Protocol):
    def push(self, rows: Floats, final: bool = False) -> Floats:
        """Normalised log mel frames in; one embedding for every `stride` of them out."""


class Scorer(Protocol):
    """Frames become embeddings, which an index can store, and embeddings become state scores."""

    @property
    def units(self) -> Units: ...

    @property
    def stride(self) -> int:
        """10 ms frames in one step."""

    @property
    def scale(self) -> float:
        """Applied to scores and transitions, so that they weigh fairly against word priors."""

    def encoder(self) -> Encoder:
        """A fresh stream, for one segment of speech."""

    def scoring(self, states: Ints | None = None) -> Callable[[Floats], Floats]:
        """The function from (steps, embedding) to scaled log likelihoods (steps, states)."""
