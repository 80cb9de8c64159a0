"""The likelihoods of a phone's stretch of audio: under its own triphone, and under anti-phones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kws.acoustic.gmm import POSITIONS, Gmm, log_densities
from kws.acoustic.tied_states import PAUSES
from kws.base.types import Floats, Ints
from kws.confidence.candidates import AlignedCandidate
from kws.search.alignment import phone_edges
from kws.search.graph import START, GraphBuilder
from kws.search.token_passing import AT_START, DecoderOptions, TokenPasser
from kws.text.lexicon import Pronunciation


class Segments(NamedTuple):
    """Log likelihoods per frame, transitions included. Phones are counted without the pauses."""

    triphones: Ints
    own: Floats
    anti: Floats  # (segments, phones); NaN where a phone was not asked for

    @classmethod
    def joined(cls, parts: Sequence["Segments"]) -> "Segments":
        return cls(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))

    def take(self, rows: Ints | slice) -> "Segments":
        return Segments(self.triphones[rows], self.own[rows], self.anti[rows])


class _PhoneModels:
    """Some monophone HMMs side by side."""

    def __init__(self, monophones: Gmm, phones: Ints) -> None:
        builder = GraphBuilder(monophones.tying, scale=1)
        names = monophones.tying.speech_phones
        self._lasts = [builder.add_phones(START, Pronunciation((names[p],)))[-1] for p in phones]
        builder.finish(tuple(self._lasts))
        graph, states = builder.build().compacted()
        self._coefficients = monophones.coefficients.take(states, axis=1)
        self._passer = TokenPasser(graph, DecoderOptions())

    def log_likelihoods(self, points: Floats) -> Floats:
        self._passer.reset().advance(log_densities(points, self._coefficients), AT_START)
        return self._passer.exit_scores()[self._lasts]


class SegmentScorer:
    """Scores only the anti-phones in `sets`, which is where a small set saves time."""

    def __init__(self, gmm: Gmm, monophones: Gmm, sets: Sequence[Ints] | None = None) -> None:
        count = len(gmm.tying.speech_phones)
        self._gmm, self._monophones = gmm, monophones
        self._sets = [np.arange(count)] * count if sets is None else sets
        self._models: dict[bytes, _PhoneModels] = {}

    def score(self, points: Floats, hmm_states: Ints) -> Segments:
        """For each phone that is not a pause, from (frames, dimensions) and their alignment."""
        edges = phone_edges(hmm_states, POSITIONS)
        triphones = hmm_states[edges[:-1]] // POSITIONS
        phones = self._gmm.tying.split(triphones)[1] - len(PAUSES)
        spoken = np.flatnonzero(phones >= 0)
        own = np.add.reduceat(self._along_path(points, hmm_states), edges[:-1]) / np.diff(edges)
        anti = np.full((len(spoken), len(self._sets)), np.nan, np.float32)
        for row, i in enumerate(spoken):
            chosen, segment = self._sets[phones[i]], points[edges[i] : edges[i + 1]]
            if (key := chosen.tobytes()) not in self._models:
                self._models[key] = _PhoneModels(self._monophones, chosen)
            anti[row, chosen] = self._models[key].log_likelihoods(segment) / len(segment)
        return Segments(triphones[spoken].astype(np.int32), own[spoken].astype(np.float32), anti)

    def score_candidate(self, candidate: AlignedCandidate) -> Segments:
        return self.score(candidate.embedding[candidate.span], candidate.alignment.hmm_states)

    def _along_path(self, points: Floats, hmm_states: Ints) -> Floats:
        states = self._gmm.tying.table.ravel()[hmm_states]
        distinct, columns = np.unique(states, return_inverse=True)
        densities = log_densities(points, self._gmm.coefficients.take(distinct, axis=1))
        self_loop = self._gmm.tying.self_loop[states]
        moves = np.where(np.diff(hmm_states, append=-1) == 0, self_loop, 1 - self_loop)
        return np.asarray(densities[np.arange(len(hmm_states)), columns] + np.log(moves))
