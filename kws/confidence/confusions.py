"""Which words sound most like a keyword, judged without any audio, to warn whoever chose it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kws.base.types import Floats, Ints

_GAP_COST = 0.9  # of a phone too many or too few; the median substitution costs 1
_PRIOR_WEIGHT = 0.08  # cost for each nat of rarity


class Rival(NamedTuple):
    text: str
    phones: Sequence[int]
    log_prior: float


def _costs_to_prefixes(
    keyword: Sequence[int], words: Sequence[Sequence[int]], cost: Floats
) -> Floats:
    """(words, phones + 1): the weighted edit distance from each word to each start of `keyword`."""
    lengths = np.array([len(word) for word in words])
    padded: Ints = np.zeros((len(words), lengths.max()), int)
    padded[np.arange(lengths.max()) < lengths[:, None]] = [p for word in words for p in word]
    row = np.tile(_GAP_COST * np.arange(len(keyword) + 1), (len(words), 1))
    for i in range(lengths.max()):
        going = lengths > i
        new = row[going] + _GAP_COST
        new[:, 1:] = np.minimum(new[:, 1:], row[going, :-1] + cost[padded[going, i]][:, keyword])
        for j in range(len(keyword)):
            new[:, j + 1] = np.minimum(new[:, j + 1], new[:, j] + _GAP_COST)
        row[going] = new
    return row


def nearest_rivals(
    keyword: Sequence[int], rivals: Sequence[Rival], distances: Floats, count: int
) -> list[str]:
    """Words and pairs of words, the likeliest to be confused first."""
    if not rivals:
        return []
    cost = np.sqrt(distances / max(float(np.median(distances)), 1e-9))
    rarity = -_PRIOR_WEIGHT * np.array([[rival.log_prior] for rival in rivals])
    starts = _costs_to_prefixes(keyword, [r.phones for r in rivals], cost) + rarity
    ends = _costs_to_prefixes(keyword[::-1], [r.phones[::-1] for r in rivals], cost) + rarity
    options = [(starts[i, -1], rivals[i].text) for i in np.argsort(starts[:, -1])[: 3 * count]]
    for cut in range(1, len(keyword)):
        first, second = starts[:, cut].argmin(), ends[:, len(keyword) - cut].argmin()
        total = starts[first, cut] + ends[second, len(keyword) - cut]
        options.append((total, f"{rivals[first].text} {rivals[second].text}"))
    return list(dict.fromkeys(text for _, text in sorted(options)))[:count]
