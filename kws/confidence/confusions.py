"""Which words sound most like a keyword, judged without any audio, to warn whoever chose it."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from kws.base.compiled import kernel
from kws.base.types import Floats, Ints

_GAP_COST = 0.9  # of a phone too many or too few; the median substitution costs 1
_PRIOR_WEIGHT = 0.08  # cost for each nat of rarity


class CompetingWord(NamedTuple):
    text: str
    phones: Sequence[int]
    log_prior: float


@kernel
def _costs_to_prefixes(keyword: Ints, phones: Ints, edges: Ints, cost: Floats) -> Floats:
    """(words, phones + 1): the weighted edit distance from each word to each start of `keyword`."""
    rows = np.empty((len(edges) - 1, len(keyword) + 1))
    for word in range(len(rows)):
        row = rows[word]
        for j in range(len(row)):
            row[j] = _GAP_COST * j
        for phone in phones[edges[word] : edges[word + 1]]:
            diagonal = row[0]
            row[0] += _GAP_COST
            for j in range(len(keyword)):
                swapped, diagonal = diagonal + cost[phone, keyword[j]], row[j + 1]
                row[j + 1] = min(swapped, min(row[j], row[j + 1]) + _GAP_COST)
    return rows


class Confusions:
    def __init__(self, rivals: Sequence[CompetingWord], distances: Floats) -> None:
        self._texts = np.array([rival.text for rival in rivals], str)
        self._rarity = -_PRIOR_WEIGHT * np.array([rival.log_prior for rival in rivals])
        self._edges = np.cumsum([0, *(len(rival.phones) for rival in rivals)])
        self._forwards = np.array([p for rival in rivals for p in rival.phones], int)
        self._backwards = np.array([p for rival in rivals for p in rival.phones[::-1]], int)
        self._cost = np.sqrt(distances / max(float(np.median(distances)), 1e-9))

    def nearest(self, keyword: Sequence[int], besides: Collection[str], count: int) -> list[str]:
        """Words and pairs of words, the likeliest to be confused first."""
        if not (allowed := ~np.isin(self._texts, list(besides))).any():
            return []
        texts, rarity = self._texts[allowed], self._rarity[allowed, None]
        starts, ends = (
            _costs_to_prefixes(np.array(own), phones, self._edges, self._cost)[allowed] + rarity
            for own, phones in ((keyword, self._forwards), (keyword[::-1], self._backwards))
        )
        options = [(starts[i, -1], str(texts[i])) for i in np.argsort(starts[:, -1])[: 3 * count]]
        for cut in range(1, len(keyword)):
            first, second = starts[:, cut].argmin(), ends[:, len(keyword) - cut].argmin()
            total = starts[first, cut] + ends[second, len(keyword) - cut]
            options.append((total, f"{texts[first]} {texts[second]}"))
        ranked = dict.fromkeys(text for _, text in sorted(options))
        return [text for text in ranked if text not in besides][:count]
