"""What a confidence measure is given."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from kws.acoustic.scorer import Scorer
from kws.base.types import Floats, Hit
from kws.search.alignment import Aligner, Alignment
from kws.search.token_passing import TRACE_EXITS, DecoderOptions, TokenPasser
from kws.text.keywords import Keyword
from kws.text.pronouncing import Slot, fewest_phones


@dataclass(eq=False)
class Query:
    """A keyword made ready for one scorer."""

    keyword: Keyword
    slots: list[Slot]
    log_priors: Mapping[str, float]  # of words
    scorer: Scorer

    @cached_property
    def length(self) -> int:
        return fewest_phones(self.slots)

    @property
    def is_guessed(self) -> bool:
        return any(word.guessed for slot in self.slots for way in slot for word in way)

    @cached_property
    def aligner(self) -> Aligner:
        return Aligner(self.scorer, self.slots, pauses=False)

    @cached_property
    def passer(self) -> TokenPasser:
        return TokenPasser(self.aligner.graph, DecoderOptions(trace=TRACE_EXITS))


class AlignedCandidate(NamedTuple):
    """A candidate with a little of the audio on either side."""

    hit: Hit  # not judged yet
    query: Query
    alignment: Alignment  # of the steps in `span`
    span: slice
    ratio: float  # log likelihood ratio against the filler
    embedding: Floats  # (steps, width)
    scores: Floats  # (steps, states)
    level: float  # mean log mel energy of the keyword
    at_end: bool  # the speech stops where the arrays do
