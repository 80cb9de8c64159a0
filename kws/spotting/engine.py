"""A model, keywords and settings, put together."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np

from kws.base.errors import KwsError
from kws.base.settings import Config
from kws.base.types import SAMPLE_RATE, Floats
from kws.confidence.measures import CalibratedMeasure, Measure, PaperMeasure, PosteriorMeasure
from kws.confidence.paper import PAPER_MEASURES
from kws.evaluation.metrics import PAPER_RATE
from kws.formats.hits import SCORE_DIGITS, Hit
from kws.model.folder import Model
from kws.spotting.finding import Finder, Found, Hunt
from kws.spotting.listening import Listener
from kws.text.keywords import Keyword

_MORE_LIKELY_THAN_NOT = 0.5


class Engine:
    """Not for two threads at once: it reuses its tokens."""

    def __init__(self, model: Model, config: Config, keywords: Sequence[Keyword]) -> None:
        if not keywords:
            raise KwsError("no keywords; give -k WORD or --keywords FILE")
        self.config, self.hunt = config, Hunt(model, config, keywords)
        self.ear = self.hunt.ear
        self._measure = self._make_measure(model)
        if config.confidence.measure == "calibrated":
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
        if settings.measure == "calibrated" and not settings.fa_per_hour:
            return _MORE_LIKELY_THAN_NOT
        lengths = [query.length for query in self.hunt.queries]
        chosen = self._measure.false_alarms().threshold(settings.fa_per_hour or PAPER_RATE, lengths)
        return round(chosen, SCORE_DIGITS)

    def judge(self, recording: str, found: Iterable[Found]) -> Iterator[Hit]:
        for channel, start, end, heard, _ in found:
            keyword, score = heard.query.keyword, round(self._measure.score(heard), SCORE_DIGITS)
            threshold = self.threshold if keyword.threshold is None else keyword.threshold
            yield Hit(recording, channel, keyword.text, start, end, score, score >= threshold)

    def spot(self, recording: str, blocks: Iterable[tuple[Floats, bool]]) -> Iterator[Hit]:
        return self.judge(recording, Finder(self.hunt).find(Listener(self.ear).hear(blocks)))

    def warm_up(self) -> None:
        """Load, or compile, the kernels: once before workers fork, and before a stream starts."""
        burst = np.random.default_rng(0).normal(size=(SAMPLE_RATE // 4, 1))
        list(self.spot("", [(np.pad(burst, [(400, 0), (0, 0)]).astype(np.float32), True)]))
        query = self.hunt.queries[0]
        query.aligner.align(np.zeros((1, len(query.aligner.states)), np.float32))

    def _make_measure(self, model: Model) -> Measure:
        if self.config.confidence.measure in PAPER_MEASURES:
            return PaperMeasure(model.gmm, model.anti_phones, self.config)
        calibration = model.calibration(self.hunt.scorer_name)
        if self.config.confidence.measure == "posterior":
            return PosteriorMeasure(self.ear.scorer, calibration)
        return CalibratedMeasure(self.ear.scorer, self.hunt.contest, calibration)
