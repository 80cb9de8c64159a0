"""The signs that a candidate is right, which calibration weighs into one probability."""

import math
from typing import NamedTuple

import numpy as np

from kws.base.types import Floats
from kws.confidence.candidates import AlignedCandidate
from kws.confidence.word_loop import KeywordPrior, WordLoopVerifier
from kws.search.graph import NO_WORD

_LOWEST_LOG_POSTERIOR = -12.0
# What English calibrations come to. A corpus with few held-out words stays near these.
DEFAULT_WEIGHTS = np.array([0, 1.4, 1, 0.4, 0.3, 0.2, 2, -0.4, 1.8])


def phone_log_posteriors(candidate: AlignedCandidate) -> Floats:
    """(phones,): the mean log posterior of the aligned states, for each phone of the keyword."""
    alignment, scorer = candidate.alignment, candidate.query.scorer
    scores, prior = candidate.scores[candidate.span], scorer.tying.prior
    scores = (scores - scores.max(axis=1, keepdims=True)) / scorer.scale
    states = scorer.tying.table.ravel()[alignment.hmm_states]
    evidence = np.exp(np.maximum(scores, -50)) @ prior.astype(np.float32)
    posteriors = scores[np.arange(len(states)), states] + np.log(prior[states] / evidence)
    sums = np.add.reduceat(np.maximum(posteriors, _LOWEST_LOG_POSTERIOR), alignment.edges[:-1])
    return np.asarray((sums / np.diff(alignment.edges))[alignment.word_ids != NO_WORD])


class ConfidenceFeatures(NamedTuple):
    log_odds: float  # against the best competing words
    ratio: float  # log likelihood ratio against the filler, per phone
    posterior: float  # mean log posterior of the phones
    worst_phone: float
    log_length: float  # in phones
    mean_log_prior: float
    log_words: float

    @classmethod
    def of(cls, candidate: AlignedCandidate, verifier: WordLoopVerifier) -> "ConfidenceFeatures":
        phones, prior = phone_log_posteriors(candidate), KeywordPrior.of(candidate)
        acoustic = candidate.ratio / len(phones), float(phones.mean()), float(phones.min())
        lexical = math.log(len(phones)), prior.total / prior.words, math.log(prior.words)
        return cls(verifier.log_odds(candidate), *acoustic, *lexical)


def regression_terms(features: Floats) -> Floats:
    """(candidates, features) to (candidates, terms), each near 0 for a typical candidate."""
    log_odds, ratio, posterior, worst_phone, length, prior, words = features.T
    others = [ratio - 1, posterior + 3, worst_phone + 5, length - 2, prior + 9, words]
    return np.column_stack([np.ones(len(features)), log_odds / 5, np.tanh(log_odds / 5), *others])
