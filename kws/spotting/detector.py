"""A model, keywords and settings, put together."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from kws.audio.blocks import Block
from kws.base.errors import KwsError
from kws.base.settings import Config
from kws.base.types import PAPER_RATE, SAMPLE_RATE, SCORE_DIGITS, Hit
from kws.confidence.candidates import AlignedCandidate
from kws.model.folder import Model
from kws.spotting.acoustic_stream import AcousticStream, EncodedBlock
from kws.spotting.candidate_stream import HOLD, CandidateStream, SearchSetup
from kws.spotting.crosstalk import ALIKE, CrosstalkFilter, Sounded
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

    def stream(self, recording: str, wanted: Callable[[Hit], bool] = bool) -> "HitStream":
        return HitStream(self, recording, wanted)

    def warm_up(self) -> None:
        """Load, or compile, the kernels: once before workers fork, and before a stream starts."""
        burst = np.random.default_rng(0).standard_normal((SAMPLE_RATE // 4, 1), np.float32)
        block = Block(np.pad(burst, [(400, 0), (0, 0)]), SAMPLE_RATE)
        self.stream("").push(AcousticStream(self.setup).push(block, final=True))
        query = self.setup.queries[0]
        query.aligner.align(np.zeros((1, len(query.aligner.states)), np.float32))


class HitStream:
    """For one recording. Only candidates that are `wanted` are scored."""

    def __init__(self, detector: Detector, recording: str, wanted: Callable[[Hit], bool]) -> None:
        self._detector, self._wanted = detector, wanted
        self._candidates = CandidateStream(detector.setup, recording)
        self._crosstalk = CrosstalkFilter(ALIKE[detector.setup.scorer_name])

    def push(self, block: EncodedBlock) -> list[Hit]:
        candidates = (each for each in self._candidates.search([block]) if self._wanted(each.hit))
        if block.is_mono:
            return list(map(self._detector.judge, candidates))
        hits = [Sounded.of(self._detector.judge(each), each) for each in candidates]
        return self._crosstalk.push(hits, block.until - HOLD)
