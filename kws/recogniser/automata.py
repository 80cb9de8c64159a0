"""The three ways in which a keyword is matched: as spelt, nearly as spelt, and by its sound.

The weights were chosen on held-out speech. Calibration learns what each match is worth.
"""

from collections.abc import Sequence

import numpy as np

from kws.base.types import Floats, Ints
from kws.recogniser.ctc_forward import SPACE, Automaton
from kws.recogniser.vocabulary import Vocabulary
from kws.text.g2p import G2P

_VOWELS = "aeiouy"
_CONSONANT, _VOWEL, _EXTRA_SPACE, _APOSTROPHE = 0.002, 0.02, 0.05, 0.3  # weights of one edit
_CLOSED_UP = 0.3  # a phrase written as one word, as in "healthcare"
_SHARPNESS = 0.7  # the power of a letter's odds of saying a phone
_PER_DISTANCE = 7.0  # nats for each median distance between two phones
_ANY_PHONE, _NO_PHONE, _NO_WORD_EDGE, _SPLIT_WORD = 3e-4, 3e-3, 0.02, 0.2


def _automaton(
    chain: Ints, inserted: Floats, one: Floats, two: Floats | float, deleted: Floats, run_on: float
) -> Automaton:
    """Weights are by letter, by letter and place in the chain (`one`, `two`), and by place."""
    arcs = np.zeros((len(inserted), len(chain) + 1, 3), np.float32)
    arcs[:, 1:, 0], arcs[:, 1:, 1], arcs[:, 2:, 2] = inserted[:, None], one, two
    arcs[SPACE, 2:, 0][chain[1:] == SPACE] = 1  # between words, any number of spaces
    arcs[SPACE, [1, -1], 0] = 0  # but those around the keyword are counted elsewhere
    return Automaton(arcs, np.append(0, deleted).astype(np.float32), float(run_on), False)


def _without_spaces(automaton: Automaton, chain: Ints) -> Automaton:
    """For a script in which a word may start and end at any letter."""
    arcs, skips = automaton[:2]
    arcs[:, 1], skips[1:][chain == SPACE] = (1, 0, 0), 1
    skips[1] = 0
    return automaton._replace(run_on=1.0, starts_anywhere=True)


class SpellingModel:
    """For chains of SPACE and letters. A stem's word may go on; some scripts have no spaces."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._letters = np.arange(len(vocabulary.alphabet))
        self._is_vowel = np.array([letter in _VOWELS for letter in vocabulary.alphabet])
        self._inserted = np.where(self._is_vowel, _VOWEL / 2, _CONSONANT)
        self._inserted[[letter == "'" for letter in vocabulary.alphabet]] = _APOSTROPHE
        self._inserted[SPACE] = _EXTRA_SPACE

    def exact(self, chain: Ints, *, is_stem: bool, has_spaces: bool) -> Automaton:
        same, none = self._letters[:, None] == chain, np.zeros(len(self._letters))
        automaton = _automaton(chain, none, same * 1.0, 0, np.zeros(len(chain)), is_stem)
        return automaton if has_spaces else _without_spaces(automaton, chain)

    def near(self, chain: Ints, *, is_stem: bool, has_spaces: bool) -> Automaton:
        heard, wanted = self._is_vowel[:, None], self._is_vowel[chain]
        one = np.select([heard & wanted, heard == wanted], [_VOWEL, _CONSONANT], _CONSONANT / 5)
        one[SPACE] = one[:, chain == SPACE] = 0
        one[self._letters[:, None] == chain] = 1
        deleted = np.where(chain == SPACE, _CLOSED_UP, self._inserted[chain])
        deleted[0] = _CONSONANT
        automaton = _automaton(chain, self._inserted, one, 0, deleted, is_stem or _CONSONANT)
        return automaton if has_spaces else _without_spaces(automaton, chain)


class SoundModel:
    """Letters say phones as they do in the lexicon, or phones that sound like those."""

    def __init__(
        self, vocabulary: Vocabulary, g2p: G2P, phones: Sequence[str], distances: Floats
    ) -> None:
        self._ids = {phone: i for i, phone in enumerate(phones, SPACE + 1)}
        size = len(phones) + 1
        counts = np.zeros((len(vocabulary.alphabet), size, size))  # SPACE stands for no phone
        for letter, said, count in g2p.graphone_counts():
            if letter in vocabulary.alphabet:
                first, second, *_ = *(self._ids[phone] for phone in said), SPACE, SPACE
                counts[vocabulary.alphabet[letter], first, second] += count
        odds = (counts / np.maximum(counts.max(axis=(1, 2), keepdims=True), 1)) ** _SHARPNESS
        alike = np.exp(-_PER_DISTANCE * np.sqrt(distances / np.median(distances)))
        self._inserted = np.maximum(odds[:, SPACE, SPACE], _NO_PHONE)
        self._one = np.zeros((len(counts), size))
        self._one[1:, 1:] = (odds[1:, 1:, SPACE, None] * alike).max(axis=1).clip(_ANY_PHONE)
        self._two = np.pad(odds[:, 1:, 1:], [(0, 0), (1, 0), (1, 0)])
        self._inserted[SPACE], self._one[SPACE, SPACE] = _SPLIT_WORD, 1

    def automaton(self, phones: Sequence[str]) -> Automaton:
        chain = np.array([SPACE, *(self._ids[phone] for phone in phones)])
        one, two = self._one[:, chain], self._two[:, chain[:-1], chain[1:]]
        deleted = np.full(len(chain), _NO_PHONE)
        return _automaton(chain, self._inserted, one, two, deleted, _NO_WORD_EDGE)
