"""Forced alignment: where each word, phone and state of a known text lies."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from kws.acoustic.scorer import Scorer
from kws.base.types import Floats, Ints
from kws.search.graph import NO_WORD, START, GraphBuilder
from kws.search.tokens import AT_START, NOTE_PATHS, Rules, TokenPasser, trace_back
from kws.text.pronouncing import Slot, Word

_BEAMS = (25.0, 120.0)  # the second only if the first loses every path


class Alignment(NamedTuple):
    codes: Ints  # for each step: triphone x positions + position
    edges: Ints  # the first step of each phone, and then the number of steps
    triphones: Ints  # for each phone
    owners: Ints  # for each phone: an index into `words`, or NO_WORD in a pause
    words: Sequence[Word]
    score: float

    def word_spans(self) -> Iterator[tuple[Word, int, int]]:
        for owner in dict.fromkeys(self.owners[self.owners != NO_WORD].tolist()):
            phones = np.flatnonzero(self.owners == owner)
            yield self.words[owner], int(self.edges[phones[0]]), int(self.edges[phones[-1] + 1])


def phone_edges(codes: Ints, positions: int) -> Ints:
    """The edges of the phones in an alignment whose phones have several positions."""
    return np.flatnonzero(np.diff(codes % positions, prepend=positions, append=-1) < 0)


class Aligner:
    """For one text. With `pauses`, silence and noise may come before and after it."""

    def __init__(self, scorer: Scorer, slots: Sequence[Slot], *, pauses: bool) -> None:
        builder = GraphBuilder(scorer.units, scorer.scale)
        ends = builder.add_phrase(builder.add_optional_pause(START) if pauses else START, slots)
        builder.finish(builder.add_optional_pause(ends) if pauses and slots else ends)
        self.graph, self.states = builder.build().compacted()
        self._positions, self._words = scorer.units.positions, builder.words
        self._codes, self._owners = np.array(builder.codes), np.array(builder.owners)
        self._passers = [TokenPasser(self.graph, Rules(beam, note=NOTE_PATHS)) for beam in _BEAMS]

    def align(self, scores: Floats) -> Alignment | None:
        """`scores` is (steps, `self.states`). None if the text cannot fit."""
        for passer in self._passers:
            passage = passer.reset().advance(scores, AT_START)
            if len(path := trace_back(passage.notes, passage.note_scores, len(scores))):
                codes = self._codes[path]
                begins = codes % self._positions == 0
                begins[1:] &= path[1:] != path[:-1]
                starts = np.flatnonzero(begins)
                triphones, owners = codes[starts] // self._positions, self._owners[path[starts]]
                edges, score = np.append(starts, len(path)), float(passage.exits[-1])
                return Alignment(codes, edges, triphones, owners, self._words, score)
        return None


def align_utterance(scorer: Scorer, slots: Sequence[Slot], embedding: Floats) -> Alignment | None:
    aligner = Aligner(scorer, slots, pauses=True)
    return aligner.align(scorer.scoring(aligner.states)(embedding))
