"""Phones in context, and the tied HMM states that model them.

Contexts stop at word edges: the first phone's left neighbour is the edge itself. So a word is
the same model wherever it stands, and words compete in a plain prefix tree.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from kws.base.types import Floats, Ints
from kws.text.lexicon import BOUNDARY, NOISE, SILENCE, Pronunciation

PAUSES = (SILENCE, NOISE)  # phones 0 and 1; as a neighbour, phone 0 is a word's edge
MAX_PHONES = 200


@dataclass(frozen=True, eq=False)
class TiedStates:
    phones: tuple[str, ...]
    table: Ints  # (triphones, positions): the tied state; those of one phone position are adjacent
    self_loop: Floats  # (states,): the probability of staying
    prior: Floats  # (states,): the share of frames

    @classmethod
    def untied(cls, phones: Iterable[str], positions: int) -> "TiedStates":
        """Monophones: one state for each position of each phone, whatever its neighbours."""
        names = tuple(phones)
        centres = np.arange(len(names) ** 3) // len(names) % len(names)
        count = len(names) * positions
        table = (centres[:, None] * positions + np.arange(positions)).astype(np.int16)
        return cls(names, table, np.full(count, 0.5), np.full(count, 1 / count))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "TiedStates":
        phones = tuple(arrays["phones"].tolist())
        return cls(phones, arrays["table"], arrays["stay"], arrays["prior"])

    def to_arrays(self) -> dict[str, Any]:
        return {
            "phones": self.phones,
            "table": self.table,
            "stay": self.self_loop,
            "prior": self.prior,
        }

    @property
    def positions(self) -> int:
        return int(self.table.shape[1])

    @property
    def speech_phones(self) -> tuple[str, ...]:
        return self.phones[len(PAUSES) :]

    @cached_property
    def ids(self) -> dict[str, int]:
        return {phone: i for i, phone in enumerate(self.phones)} | {BOUNDARY: 0}

    @cached_property
    def first_states(self) -> Ints:
        """Where the states of each phone position begin, and then the number of states."""
        size = len(self.phones)
        firsts = self.table.reshape(size, size, size, -1).min(axis=(0, 2)).ravel()
        return np.append(firsts, len(self.self_loop)).astype(np.int64)

    def triphones(self, pronunciation: Pronunciation) -> list[int]:
        """Each phone with its two neighbours, as a row of `table`."""
        size = len(self.phones)
        ids = [0, *(self.ids[p] for p in pronunciation.phones), self.ids[pronunciation.following]]
        return [(ids[i] * size + ids[i + 1]) * size + ids[i + 2] for i in range(len(ids) - 2)]

    def split(self, triphones: Ints) -> tuple[Ints, Ints, Ints]:
        """Left neighbour, phone and right neighbour."""
        size = len(self.phones)
        return triphones // size**2, triphones // size % size, triphones % size
