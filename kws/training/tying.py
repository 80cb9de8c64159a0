"""Decision trees that tie triphone states. The questions are learnt, so any phone set works."""

import heapq
from dataclasses import dataclass, field

import numpy as np
from scipy.cluster.hierarchy import linkage

from kws.acoustic.tied_states import TiedStates
from kws.base.types import Flags, Floats, Ints
from kws.training.mixtures import mean_and_variance, variance_floor
from kws.training.statistics import ContextSums


def learn_questions(tying: TiedStates, sums: ContextSums) -> Flags:
    """(questions, phones): each phone alone, and each cluster of phones that begin or end alike."""
    size = len(tying.phones)
    by_phone = np.zeros((size, *sums.moments.shape[1:]))
    np.add.at(by_phone, tying.split(sums.triphones)[1], sums.moments)
    means = mean_and_variance(by_phone)[0] / np.sqrt(variance_floor(by_phone))
    questions = []
    for position in range(means.shape[1]):
        clusters = list(np.eye(size, dtype=bool))
        for first, second, *_ in linkage(means[:, position], "ward").astype(int):
            clusters.append(clusters[first] | clusters[second])
        questions += clusters[:-1]
    return np.unique(questions, axis=0)


@dataclass(order=True)
class _Leaf:
    """Ordered so that the leaf with the most to gain from a split comes first."""

    loss: float
    root: int = field(compare=False)
    seen: Ints = field(compare=False)  # rows of the sums
    allowed: Flags = field(compare=False)  # (2, phones): the left and right neighbours it covers
    side: int = field(compare=False, default=0)
    question: int = field(compare=False, default=0)


class _Forest:
    def __init__(self, tying: TiedStates, sums: ContextSums, fewest_frames: int) -> None:
        left, self.centres, right = tying.split(sums.triphones)
        self._neighbours = np.array([left, right])
        self._questions = learn_questions(tying, sums)
        self._floor, self._fewest_frames = variance_floor(sums.moments), fewest_frames

    def _log_likelihood(self, moments: Floats) -> Floats:
        """Under one Gaussian for each position, up to a constant. (..., positions, 2D + 1)."""
        variances = np.maximum(mean_and_variance(moments)[1], self._floor)
        return np.asarray(-0.5 * (moments[..., -1] * np.log(variances).sum(axis=-1)).sum(axis=-1))

    def leaf(self, root: int, seen: Ints, allowed: Flags, moments: Floats) -> _Leaf:
        answers = self._questions[:, self._neighbours[:, seen]].astype(float)
        total = moments[seen].sum(axis=0)
        yes = np.tensordot(answers, moments[seen], axes=1)
        gains = self._log_likelihood(yes) + self._log_likelihood(total - yes)
        smaller = np.minimum(yes[..., -1].sum(axis=-1), (total - yes)[..., -1].sum(axis=-1))
        gains = np.where(smaller >= self._fewest_frames, gains - self._log_likelihood(total), 0)
        question, side = np.unravel_index(gains.argmax(), gains.shape)
        return _Leaf(-gains.max(), root, seen, allowed, int(side), int(question))

    def split(self, leaf: _Leaf, moments: Floats) -> list[_Leaf]:
        children = []
        for phones in (self._questions[leaf.question], ~self._questions[leaf.question]):
            allowed = leaf.allowed.copy()
            allowed[leaf.side] &= phones
            seen = leaf.seen[phones[self._neighbours[leaf.side, leaf.seen]]]
            children.append(self.leaf(leaf.root, seen, allowed, moments))
        return children


def tie(
    tying: TiedStates,
    sums: ContextSums,
    *,
    states: int,
    fewest_frames: int,
    whole_phones: bool = False,
) -> tuple[TiedStates, Floats]:
    """Up to `states` tied states, and the sums of each. Unseen triphones get states too.

    With `whole_phones` a phone has a single state, chosen by all three of its positions.
    """
    size, forest = len(tying.phones), _Forest(tying, sums, fewest_frames)
    views = [sums.moments] if whole_phones else np.split(sums.moments, sums.moments.shape[1], 1)
    leaves = [
        forest.leaf(
            phone * len(views) + position,
            np.flatnonzero(forest.centres == phone),
            np.ones((2, size), bool),
            moments,
        )
        for phone in range(size)
        for position, moments in enumerate(views)
    ]
    heapq.heapify(leaves)
    while len(leaves) < states and leaves[0].loss < 0:
        leaf = heapq.heappop(leaves)
        for child in forest.split(leaf, views[leaf.root % len(views)]):
            heapq.heappush(leaves, child)

    table = np.zeros((size, size, size, len(views)), np.int16)
    moments = np.zeros((len(leaves), sums.moments.shape[-1]))
    for state, leaf in enumerate(sorted(leaves, key=lambda leaf: leaf.root)):
        phone, position = divmod(leaf.root, len(views))
        table[:, phone, :, position][np.outer(*leaf.allowed)] = state
        moments[state] = views[position][leaf.seen].sum(axis=(0, 1))
    prior = (moments[:, -1] + 1) / (moments[:, -1] + 1).sum()
    self_loop = np.full(len(leaves), 0.5)
    return TiedStates(tying.phones, table.reshape(size**3, -1), self_loop, prior), moments
