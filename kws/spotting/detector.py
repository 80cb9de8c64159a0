"""A model, keywords and settings, put together."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np

from kws.base.errors import KwsError
from kws.base.settings import Config
from kws.base.types import PAPER_RATE, SAMPLE_RATE, SCORE_DIGITS, Hit
from kws.confidence.candidates import AlignedCandidate
from kws.model.folder import Model
from kws.spotting.acoustic_stream import AcousticStream, EncodedChunk
from kws.spotting.candidate_stream import CandidateStream, SearchSetup
from kws.spotting.measures import make_measure
from kws.text.keywords import Keyword

_MORE_LIKELY_THAN_NOT = 0.5


class Detector:
    """Not for two threads at once: it reuses its tokens."""

    def __init__(self, model: Model, config: Config, keywords: Sequence[Keyword]) -> None:
        if not keywords:
            raise KwsError("no keywords; give -k WORD or --keywords FILE")
        self.config, self.setup = config, SearchSetup(model, config, keywords)
        self._measure = make_measure(model, self.setup)
        if config.confidence.kind.is_probability:
            given = [(config.confidence.threshold, "threshold")]
            for value, name in given + [(k.threshold, f"{k.place}: threshold") for k in keywords]:
                if value is not None and not 0 <= value <= 1:
                    raise KwsError(f"{name} {value:g} is not a probability from 0 to 1")

    @cached_property
    def threshold(self) -> float:
        """For keywords that have none of their own."""
        settings = self.config.confidence
        if settings.threshold is not None:
            return settings.threshold
        if settings.kind.is_probability and not settings.fa_per_hour:
            return _MORE_LIKELY_THAN_NOT
        lengths = [query.length for query in self.setup.queries]
        chosen = self._measure.false_alarms().threshold(settings.fa_per_hour or PAPER_RATE, lengths)
        return round(chosen, SCORE_DIGITS)

    def judge(self, candidate: AlignedCandidate) -> Hit:
        score = round(self._measure.score(candidate), SCORE_DIGITS)
        own = candidate.query.keyword.threshold
        accepted = score >= (self.threshold if own is None else own)
        return candidate.hit._replace(score=score, accepted=accepted)

    def detect(self, recording: str, chunks: Iterable[EncodedChunk]) -> Iterator[Hit]:
        return map(self.judge, CandidateStream(self.setup, recording).search(chunks))

    def warm_up(self) -> None:
        """Load, or compile, the kernels: once before workers fork, and before a stream starts."""
        burst = np.random.default_rng(0).standard_normal((SAMPLE_RATE // 4, 1), np.float32)
        chunks = AcousticStream(self.setup).push(np.pad(burst, [(400, 0), (0, 0)]), final=True)
        list(self.detect("", chunks))
        query = self.setup.queries[0]
        query.aligner.align(np.zeros((1, len(query.aligner.states)), np.float32))
