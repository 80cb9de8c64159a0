"""The confidence measures behind one interface."""

from typing import Protocol

import numpy as np

from kws.acoustic.gmm import Gmm
from kws.acoustic.scorer import Scorer
from kws.base.settings import Config
from kws.confidence.calibration import Calibration, FalseAlarms, logistic
from kws.confidence.candidates import Heard
from kws.confidence.cues import gather_cues, phone_log_posteriors, terms
from kws.confidence.paper import AntiPhones, PaperScorer
from kws.confidence.rivals import Contest
from kws.confidence.segments import SegmentScorer


class Measure(Protocol):
    def score(self, heard: Heard) -> float:
        """Higher is surer."""

    def false_alarms(self) -> FalseAlarms:
        """On the speakers whom training set aside."""


class CalibratedMeasure:
    """The probability that the keyword was said."""

    def __init__(self, scorer: Scorer, contest: Contest, calibration: Calibration) -> None:
        self._scorer, self._contest, self._calibration = scorer, contest, calibration

    def score(self, heard: Heard) -> float:
        cues = np.array([gather_cues(self._scorer, self._contest, heard)])
        return float(logistic(terms(cues) @ self._calibration.weights)[0])

    def false_alarms(self) -> FalseAlarms:
        return self._calibration.false_alarms["calibrated"]


class PosteriorMeasure:
    """The log posterior of the keyword's states, averaged within each phone and then over them."""

    def __init__(self, scorer: Scorer, calibration: Calibration) -> None:
        self._scorer, self._calibration = scorer, calibration

    def score(self, heard: Heard) -> float:
        return float(phone_log_posteriors(self._scorer, heard).mean())

    def false_alarms(self) -> FalseAlarms:
        return self._calibration.false_alarms["posterior"]


class PaperMeasure:
    def __init__(self, gmm: Gmm, anti_phones: AntiPhones, config: Config) -> None:
        self._scorer = PaperScorer(anti_phones, config)
        self._segments = SegmentScorer(gmm, anti_phones.monophones, self._scorer.sets)

    def score(self, heard: Heard) -> float:
        points = heard.embedding[heard.span]
        return self._scorer.score(self._segments.score(points, heard.alignment.codes))

    def false_alarms(self) -> FalseAlarms:
        return self._scorer.false_alarms()
