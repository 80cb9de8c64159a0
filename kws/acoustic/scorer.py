"""What the decoder and the confidence measures need from an acoustic model."""

from collections.abc import Callable
from typing import Protocol

from kws.acoustic.tied_states import TiedStates
from kws.base.types import Floats, Ints


class Encoder(Protocol):
    def push(self, rows: Floats, final: bool = False) -> Floats:
        """Normalised log mel energies (frames, bands) to embeddings (frames / stride, width)."""


class Scorer(Protocol):
    """Frames become embeddings, which an index can store, and embeddings become state scores."""

    @property
    def tying(self) -> TiedStates: ...

    @property
    def stride(self) -> int:
        """10 ms frames in one step."""

    @property
    def width(self) -> int:
        """Of the embedding."""

    @property
    def look_ahead(self) -> int:
        """Frames that the encoder needs after a step."""

    @property
    def scale(self) -> float:
        """Applied to scores and transitions, so that they weigh fairly against word priors."""

    def encoder(self) -> Encoder:
        """A fresh stream, for one segment of speech."""

    def scoring(self, states: Ints | None = None) -> Callable[[Floats], Floats]:
        """The function from (steps, embedding) to scaled log likelihoods (steps, states)."""
