"""Each of the paper's equations against a value worked out another way."""

import math

import numpy as np
import pytest
from scipy import integrate, optimize, stats

from kws.acoustic.gmm import Gmm, Mixtures, log_densities
from kws.acoustic.tied_states import PAUSES, TiedStates
from kws.base.settings import Bms
from kws.confidence.calibration import FalseAlarms, fit_logistic
from kws.evaluation.metrics import false_alarm_rate, missed_detection_rate
from kws.paper import equations
from kws.paper.anti_phone_sets import anti_phone_sets
from kws.paper.distances import bhattacharyya, likelihood_distances
from kws.paper.segments import SegmentScorer
from kws.text.lexicon import Pronunciation


def test_equations_1_and_2():
    assert missed_detection_rate(11, 50) == 0.22
    assert false_alarm_rate(30, keywords=20, hours=3) == 0.5


def test_equation_3_is_the_log_of_the_geometric_mean():
    assert equations.mean_log_likelihood(np.log([0.1, 0.4])) == pytest.approx(math.log(0.2))


def test_equation_4_and_its_pole():
    assert equations.phone_confidence(np.array(-50.0), np.array(-60.0)) == 0.2
    assert equations.phone_confidence(np.array(0.0), np.array(-3.0)) == 3


def test_equations_5_and_7_lie_between_mean_and_minimum():
    phones = np.array([0.1, 0.3])
    assert equations.word_confidence(phones, -10) == pytest.approx(0.156622, abs=1e-6)
    assert equations.word_confidence(phones, -1e-6) == pytest.approx(0.2, abs=1e-6)
    assert equations.word_confidence(phones, -1e6) == pytest.approx(0.1, abs=1e-6)


def test_equation_6_and_its_back_off():
    assert equations.normalised_confidence(np.array(0.5), 0.2, 0.1, a=1) == pytest.approx(4)
    random = np.random.default_rng(0)
    values = np.concatenate([random.normal(1, 0.1, 20_000), random.normal(3, 0.5, 20_000)])
    triphones, phone_of = np.repeat([0, 2], 20_000), np.array([0, 0, 1, 2])
    mean, deviation = equations.triphone_statistics(values, triphones, phone_of)
    # Seen; unseen but its phone was; seen; its phone unseen too.
    np.testing.assert_allclose(mean, [1, 1, 3, 2], atol=0.02)
    np.testing.assert_allclose(deviation, [0.1, 0.1, 0.5, values.std()], atol=0.02)


def test_equation_8_is_minus_the_log_of_the_overlap():
    def density(x):
        return math.sqrt(stats.norm.pdf(x, 0, 1) * stats.norm.pdf(x, 2, 2))

    distance = bhattacharyya(*np.array([[0.0], [1], [2], [4]]))
    assert distance == pytest.approx(-math.log(integrate.quad(density, -30, 30)[0]))
    assert distance == pytest.approx(0.311572, abs=1e-6)


def test_equation_9_is_the_log_of_the_mean():
    assert equations.log_mean_exp(np.log([0.1, 0.4]) - 5000) == pytest.approx(math.log(0.25) - 5000)


def test_equation_10_is_the_symmetric_kullback_leibler_divergence():
    phones = np.repeat([0, 1], 200_000)
    samples = np.random.default_rng(0).normal(2 * phones)
    likelihoods = stats.norm.logpdf(samples[:, None], [0, 2])
    np.testing.assert_allclose(
        likelihood_distances(phones, likelihoods), [[0, 4], [4, 0]], atol=0.03
    )


PLACES = np.array([0, 1, 1.1, -1.5, 1.2, -9])
DISTANCES = np.abs(PLACES[:, None] - PLACES)


def test_equation_11_surrounds_the_phone_where_the_nearest_set_huddles():
    # After phone 1, the ratios are 0.1/1.1, 2.5/1.5 and 0.2/1.2; phone 5 is outside the pool.
    assert anti_phone_sets(DISTANCES, Bms(count=2))[0].tolist() == [1, 3]
    assert anti_phone_sets(DISTANCES, Bms(count=2, selection="nearest"))[0].tolist() == [1, 2]
    assert anti_phone_sets(DISTANCES, Bms(threshold=1.3))[0].tolist() == [1, 4]


@pytest.mark.parametrize("selection", ["bms", "nearest", "random", "all"])
@pytest.mark.parametrize("size", [{"threshold": 1e-6}, {"count": 99}])
def test_no_set_is_empty_or_holds_its_own_phone(selection, size):
    for phone, chosen in enumerate(anti_phone_sets(DISTANCES, Bms(selection=selection, **size))):
        assert 0 < len(chosen) == len(set(chosen) - {phone})


def random_mixtures(states):
    random = np.random.default_rng(0)
    means, variances = random.normal(size=(states, 2, 3)), random.uniform(0.5, 2, (states, 2, 3))
    return Mixtures(random.dirichlet([1, 1], states), means, variances)


def scipy_log_density(mixtures, state, point):
    parts = zip(*(array[state] for array in mixtures), strict=True)
    return math.log(
        sum(w * stats.multivariate_normal.pdf(point, m, np.diag(v)) for w, m, v in parts)
    )


def test_mixture_densities_and_moments():
    mixtures, point = random_mixtures(1), np.array([0.3, -1, 2])
    ours = log_densities(point[None], mixtures.coefficients())
    assert ours[0, 0] == pytest.approx(scipy_log_density(mixtures, 0, point), abs=1e-5)
    two = Mixtures(np.array([[0.5, 0.5]]), np.array([[[-1.0], [3]]]), np.array([[[1.0], [3]]]))
    assert np.ravel(two.moments()).tolist() == [1, 6]


def test_anti_phone_likelihood_is_that_of_its_best_path_per_frame():
    gmm = Gmm(TiedStates.untied((*PAUSES, "a", "b"), 3), None, random_mixtures(12))
    points = np.random.default_rng(1).normal(size=(4, 3)).astype(np.float32)
    [triphone] = gmm.tying.triphones(Pronunciation(("a",)))
    segments = SegmentScorer(gmm, gmm).score(points, 3 * triphone + np.array([0, 1, 1, 2]))

    def per_frame(states):
        logs = [scipy_log_density(gmm.mixtures, *pair) for pair in zip(states, points, strict=True)]
        return np.mean(logs) + math.log(0.5)

    best_b = max(map(per_frame, [(9, 9, 10, 11), (9, 10, 10, 11), (9, 10, 11, 11)]))
    assert segments.own[0] == pytest.approx(per_frame([6, 7, 7, 8]), abs=1e-4)
    assert segments.anti[0, 1] == pytest.approx(best_b, abs=1e-4)


def test_logistic_fit_agrees_with_a_general_optimiser():
    random = np.random.default_rng(0)
    terms, prior = random.normal(size=(200, 3)), np.array([9.0, 0, -9])
    right = terms @ [1, -2, 0] + random.logistic(size=200) > 0

    def loss(weights):
        fit = stats.bernoulli.logpmf(right, stats.logistic.cdf(terms @ weights)).sum()
        return ((weights - prior) ** 2).sum() / 2 - fit

    expected = optimize.minimize(loss, np.zeros(3)).x
    np.testing.assert_allclose(fit_logistic(terms, right, prior, np.ones(3)), expected, atol=1e-4)


def test_threshold_for_a_rate_depends_on_keyword_length():
    scores, lengths = np.array([0.9, 0.8, 0.7, 0.4, 0.3]), np.array([4, 4, 4, 9, 9])
    alarms = FalseAlarms(scores, lengths, exposure=np.array([10.0, 0, 0, 10]))
    assert alarms.threshold(0.1, [4]) == pytest.approx(0.8, abs=1e-5)
    assert alarms.threshold(0.1, [12]) == pytest.approx(0.3, abs=1e-5)
