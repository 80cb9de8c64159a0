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
_LARGEST_LEAD = 30.0  # the beam may leave one side with no path at all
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
    prior: float  # mean log of the words'; it undoes part of the priors in the lead
    words: float  # log of their number: words that are searched for together go together


def _log_priors(heard: Heard) -> list[float]:
    words = (word.text for word, _, _ in heard.alignment.word_spans())
    known = (heard.query.log_priors.get(word, -math.inf) for word in words)
    return [math.log(math.exp(each) + _LOWEST_PRIOR) for each in known]


def lead_over_rivals(contest: Contest, heard: Heard) -> float:
    query, offset = heard.query, heard.span.start
    spans = [(w, offset + start, offset + end) for w, start, end in heard.alignment.word_spans()]
    own_scores = heard.scores[:, query.aligner.states]
    lead = contest.lead(heard.scores, query.passer, own_scores, spans, at_end=heard.at_end)
    return min(max(lead + sum(_log_priors(heard)), -_LARGEST_LEAD), _LARGEST_LEAD)


def gather_cues(scorer: Scorer, contest: Contest, heard: Heard) -> Cues:
    phones, priors = phone_log_posteriors(scorer, heard), _log_priors(heard)
    return Cues(
        lead_over_rivals(contest, heard),
        heard.ratio / len(phones),
        float(phones.mean()),
        float(phones.min()),
        math.log(len(phones)),
        sum(priors) / len(priors),
        math.log(len(priors)),
    )


def terms(cues: Floats) -> Floats:
    """(candidates, cues) to the terms of the logistic regression, each near 0 for a typical one."""
    lead, ratio, posterior, worst_phone, length, prior, words = cues.T
    others = [ratio - 1, posterior + 3, worst_phone + 5, length - 2, prior + 9, words]
    return np.column_stack([np.ones(len(cues)), lead / 5, np.tanh(lead / 5), *others])


# What English calibrations come to. A corpus with few held-out words stays near these.
USUAL_WEIGHTS = np.array([0, 1.4, 1, 0.4, 0.3, 0.2, 2, -0.4, 1.8])
