"""The signs that a candidate is right, which calibration weighs into one probability."""

import math
from typing import NamedTuple

import numpy as np

from kws.acoustic.scorer import Scorer
from kws.base.types import Floats
from kws.confidence.candidates import Heard
from kws.confidence.rivals import Contest
from kws.search.graph import NO_WORD

_LOWEST_LOG_POSTERIOR = -12.0
# Whoever searches for a word expects to hear it now and then, however rare it is elsewhere.
_LOWEST_PRIOR = 2e-5


def phone_log_posteriors(scorer: Scorer, heard: Heard) -> Floats:
    """The mean log posterior of the aligned states, for each phone of the keyword."""
    alignment, units = heard.alignment, scorer.units
    scores = heard.scores[heard.span]
    scores = (scores - scores.max(axis=1, keepdims=True)) / scorer.scale
    states = units.table.ravel()[alignment.codes]
    evidence = np.exp(np.maximum(scores, -50)) @ units.prior.astype(np.float32)
    posteriors = scores[np.arange(len(states)), states] + np.log(units.prior[states] / evidence)
    sums = np.add.reduceat(np.maximum(posteriors, _LOWEST_LOG_POSTERIOR), alignment.edges[:-1])
    return np.asarray((sums / np.diff(alignment.edges))[alignment.owners != NO_WORD])


class Cues(NamedTuple):
    lead: float  # log odds against the best competing words, priors included
    ratio: float  # log likelihood ratio against the filler, per phone
    posterior: float  # mean over phones
    worst_phone: float
    length: float  # log of the number of phones
    pace: float  # log of the duration per phone, over 80 ms
    prior: float


def _prior(heard: Heard) -> float:
    return math.log(math.exp(heard.query.log_prior) + _LOWEST_PRIOR)


def lead_over_rivals(contest: Contest, heard: Heard) -> float:
    query, offset = heard.query, heard.span.start
    spans = [(w, offset + start, offset + end) for w, start, end in heard.alignment.word_spans()]
    own_scores = heard.scores[:, query.aligner.states]
    lead = contest.lead(heard.scores, query.passer, own_scores, spans, at_end=heard.at_end)
    return lead + _prior(heard)


def gather_cues(scorer: Scorer, contest: Contest, heard: Heard) -> Cues:
    phones = phone_log_posteriors(scorer, heard)
    frames = sum(end - start for _, start, end in heard.alignment.word_spans()) * scorer.stride
    return Cues(
        lead_over_rivals(contest, heard),
        heard.ratio / len(phones),
        float(phones.mean()),
        float(phones.min()),
        math.log(len(phones)),
        math.log(frames / len(phones) / 8),
        _prior(heard),
    )


def terms(cues: Floats) -> Floats:
    """(candidates, cues) to the terms of the logistic regression."""
    lead, ratio, posterior, worst, length, pace, prior = cues.T
    return np.column_stack(
        [
            np.ones(len(cues)),
            lead / 5,
            np.tanh(lead / 5),
            ratio,
            posterior + 3,
            worst + 5,
            length - 2,
            pace,
            pace**2,
            prior + 9,
        ]
    )


# What English calibrations come to. A corpus with few held-out words stays near these.
USUAL_WEIGHTS = np.array([0.5, 1.4, 0.6, 0.2, 0.4, 0.2, 1.7, 0.9, -0.8, -0.3])
