"""The CTC forward algorithm for a keyword, summed over every way of spelling and splitting it.

A keyword is a chain of symbols: letters, or phones. Its `Automaton` says with what weight a letter
that the recogniser emits stands for none, one or two of them. If each stands only for itself, the
sum is the posterior of the keyword's own spelling, in any split into tokens. The token passer keeps
best paths, not sums, so it does not serve here.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kws.base.compiled import kernel, step
from kws.base.types import Floats, Ints

Complex = NDArray[np.complex128]

SPACE = 0  # as a letter and as a symbol
_NEGLIGIBLE = 1e-30  # keeps slow subnormal numbers out


class Automaton(NamedTuple):
    """State i has matched the first i symbols of a chain."""

    arcs: Floats  # (letters, states, 3): into a state from itself, the one before, or two before
    skips: Floats  # (states,): into it from the one before, with no letter
    run_on: float  # the weight of a word that goes on after the chain's end
    starts_anywhere: bool = False  # not only after a space


class Spellings(NamedTuple):
    """Token k is `letters[first[k]:first[k + 1]]`. The blank has none."""

    first: Ints
    letters: Ints


class Lattice(NamedTuple):
    """Sparse posteriors. Frame t's tokens are `tokens[first[t]:first[t + 1]]`."""

    first: Ints
    tokens: Ints
    probabilities: Floats


@kernel
def word_ends(lattice: Lattice, spellings: Spellings) -> Floats:
    """For each entry of the lattice: the probability that its token, and its word, end there."""
    first, tokens, probabilities = lattice
    ends = np.empty(len(tokens))
    before_space = 1.0  # the probability that the next token, from the next frame on, opens a word
    for t in range(len(first) - 2, -1, -1):
        opens = blank = 0.0
        for entry in range(first[t], first[t + 1]):
            token = tokens[entry]
            ends[entry] = before_space
            if spellings.first[token] == spellings.first[token + 1]:
                blank += probabilities[entry]
            elif spellings.letters[spellings.first[token]] == SPACE:
                opens += probabilities[entry]
                for later in range(first[t + 1], first[min(t + 2, len(first) - 1)]):
                    ends[entry] -= probabilities[later] * (tokens[later] == token)
        before_space = opens + blank * before_space
    return np.maximum(ends, 0)


@step
def _emit(mass: Complex, row: int, letter: int, arcs: Floats, skips: Floats) -> complex:
    """Move one row of `mass` along a letter's arcs and the skips. Returns what reaches the end."""
    two_back, one_back, moved, arrived = 0j, mass[row, 0], 0j, 0j
    mass[row, 0] = 0
    for i in range(1, len(skips)):
        here = mass[row, i]
        arrived = skips[i] * moved + arcs[letter, i, 1] * one_back + arcs[letter, i, 2] * two_back
        moved = arrived + arcs[letter, i, 0] * here
        mass[row, i], two_back, one_back = moved, one_back, here
    return arrived


@kernel
def match(lattice: Lattice, spellings: Spellings, ends: Floats, automaton: Automaton) -> Complex:
    """(frames,): the weight with which the chain ends in each. `ends` is from `word_ends`.

    Each weight is complex: its imaginary part is the real one times the mean frame at which the
    word began. All that is done to a weight is linear, so the start comes along for nothing.
    """
    first, tokens, probabilities = lattice
    spelt_from, letters = spellings
    arcs, skips, run_on, starts_anywhere = automaton
    frames, states = len(first) - 1, len(skips)
    most = np.diff(first).max() if frames else 0
    mass = np.zeros((2 * most, states), np.complex128)  # by token, of this frame and the last
    total, weights = np.zeros(states, np.complex128), np.zeros(frames, np.complex128)
    total[:2] = 1  # a lattice starts as if after a space
    for t in range(frames):
        rows, old_rows = t % 2 * most - first[t], (t + 1) % 2 * most - first[max(t - 1, 0)]
        total[0], total[1] = 1 + 1j * t, (1 if starts_anywhere else total[1].real) * (1 + 1j * t)
        for entry in range(first[t], first[t + 1]):
            token, row, probability = tokens[entry], rows + entry, probabilities[entry]
            is_blank, repeated = spelt_from[token] == spelt_from[token + 1], -1
            for earlier in range(first[max(t - 1, 0)], first[t]):
                if tokens[earlier] == token and not is_blank:
                    repeated = old_rows + earlier
            for i in range(states):
                left = total[i]
                if repeated >= 0:  # these paths stay in the token, and do not emit it again
                    left -= mass[repeated, i].real * (1 + 1j * t) if i < 2 else mass[repeated, i]
                mass[row, i] = left * probability if left.real > 1e-9 * total[i].real else 0
            if not is_blank:
                if letters[spelt_from[token]] != SPACE:
                    mass[row, 1] += skips[1] * mass[row, 0]
                for place in range(spelt_from[token], spelt_from[token + 1]):
                    weights[t] += run_on * _emit(mass, row, letters[place], arcs, skips)
                for i in range(states if repeated >= 0 else 0):
                    mass[row, i] += mass[repeated, i] * probability
                weights[t] += (1 - run_on) * mass[row, states - 1] * ends[entry]
            mass[row, 0] = probability
        for i in range(1, states):
            summed = 0j
            for entry in range(first[t], first[t + 1]):
                summed += mass[rows + entry, i]
            total[i] = summed if summed.real > _NEGLIGIBLE else 0
    return weights
