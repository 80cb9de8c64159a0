"""Graphs of HMM states. A node emits by one tied state; arcs carry log weights."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kws.acoustic.tied_states import TiedStates
from kws.base.types import Floats, Ints
from kws.text.lexicon import NOISE, SILENCE, Pronunciation
from kws.text.pronouncing import Slot, Word

NO_WORD = -1
_ENTRY = -1
_PAUSE_WEIGHTS = {SILENCE: -0.7, NOISE: -3.0}

# The nodes from which a path may go on. A graph under construction grows from these.
Ends = tuple[int, ...]
START: Ends = (_ENTRY,)


class Graph(NamedTuple):
    """Node n's arcs are `first_arc[n]:first_arc[n + 1]`. The node after the last is the entry."""

    first_arc: Ints
    arc_target: Ints
    arc_state: Ints  # the target's state, kept here so that a pruned arc touches no node
    arc_weight: Floats
    exit_weight: Floats  # -inf where no path may end

    def compacted(self) -> tuple["Graph", Ints]:
        """This graph with its states renumbered from 0, and the states that they stand for."""
        states, renumbered = np.unique(self.arc_state, return_inverse=True)
        return self._replace(arc_state=renumbered.astype(np.int32)), states


def union(graphs: Sequence[Graph]) -> Graph:
    """Side by side, with one entry. Each graph's nodes follow those of the one before."""
    offsets = np.cumsum([0, *(len(graph.exit_weight) for graph in graphs)], dtype=np.int32)
    inner, entries = [], []
    for graph, offset in zip(graphs, offsets, strict=False):
        arcs, split = (graph.arc_target + offset, *graph[2:4]), graph.first_arc[-2]
        inner.append([column[:split] for column in arcs])
        entries.append([column[split:] for column in arcs])
    targets, states, weights = map(np.concatenate, zip(*inner, *entries, strict=True))
    counts = np.concatenate([np.diff(graph.first_arc[:-1]) for graph in graphs])
    first_arc = np.concatenate([[0], counts.cumsum(), [len(targets)]]).astype(np.int32)
    exits = np.concatenate([graph.exit_weight for graph in graphs])
    return Graph(first_arc, targets, states, weights, exits)


class GraphBuilder:
    """With `share`, paths that begin alike use the same nodes, which makes a prefix tree.

    Without it every node belongs to one word, and `hmm_states` and `word_ids` say what it is.
    """

    def __init__(self, tying: TiedStates, scale: float, *, share: bool = False) -> None:
        self._tying, self._scale = tying, scale
        self._shared: dict[tuple[Ends, int, bool], int] | None = {} if share else None
        self._arcs: dict[tuple[int, int], float] = {}
        self._exits: dict[int, float] = {}
        self.hmm_states: list[int] = []  # triphone x positions + position
        self.word_ids: list[int] = []  # an index into `words`
        self.words: list[Word] = []

    def add_phones(
        self, ends: Ends, pronunciation: Pronunciation, word_id: int = NO_WORD, weight: float = 0
    ) -> range:
        """A chain of states after `ends`. Returns the nodes from its first to its last."""
        positions, states = self._tying.positions, self._tying.table.ravel()
        triphones = self._tying.triphones(pronunciation)
        hmm_states = [t * positions + position for t in triphones for position in range(positions)]
        nodes = []
        for left, code in zip(range(len(hmm_states), 0, -1), hmm_states, strict=True):
            node = len(self.hmm_states)
            if self._shared is not None:
                node = self._shared.setdefault((ends, states.item(code), left == 1), node)
            if node == len(self.hmm_states):
                self.hmm_states.append(code)
                self.word_ids.append(word_id)
                self.connect(ends, node, weight)
            nodes.append(node)
            ends, weight = (node,), 0
        return range(nodes[0], nodes[-1] + 1)

    def connect(self, ends: Ends, node: int, weight: float) -> None:
        for end in ends:
            self._arcs[end, node] = weight

    def add_optional_pause(self, ends: Ends) -> Ends:
        """Any run of silences and noises, or none."""
        chains = {
            self.add_phones(ends, Pronunciation((phone,)), weight=weight): weight
            for phone, weight in _PAUSE_WEIGHTS.items()
        }
        lasts = tuple(chain[-1] for chain in chains)
        for chain, weight in chains.items():
            self.connect(lasts, chain[0], weight)
        return ends + lasts

    def add_phrase(self, ends: Ends, slots: Sequence[Slot]) -> Ends:
        """Every reading and pronunciation of some words, with optional pauses between them."""
        for i, slot in enumerate(slots):
            before = self.add_optional_pause(ends) if i else ends
            ends = tuple({end: 0 for way in slot for end in self._add_reading(before, way)})
        return ends

    def _add_reading(self, ends: Ends, words: Sequence[Word]) -> Ends:
        for i, word in enumerate(words):
            before = self.add_optional_pause(ends) if i else ends
            word_id = len(self.words)
            self.words.append(word)
            ends = tuple({self.add_phones(before, p, word_id)[-1]: 0 for p in word.pronunciations})
        return ends

    def finish(self, ends: Ends, weight: float = 0) -> None:
        """Let paths end here."""
        for end in ends:
            self._exits[end] = max(weight, self._exits.get(end, -math.inf))

    def build(self, *, look_ahead: bool = False) -> Graph:
        """With `look_ahead`, for trees, exit weights are paid as early as they are certain."""
        count = len(self.hmm_states)
        states = self._tying.table.ravel()[self.hmm_states]
        self_loop = self._tying.self_loop[states]
        leave = np.append(self._scale * np.log1p(-self_loop), 0)  # the entry is last, at index -1
        exits = np.full(count + 1, -np.inf)
        exits[list(self._exits)] = list(self._exits.values())
        paid = self._best_exits(exits) if look_ahead else np.zeros(count + 1)

        arcs = {arc: weight for arc, weight in self._arcs.items() if arc[0] != arc[1]}
        sources, targets = np.array(list(arcs), int).reshape(-1, 2).T
        weights = np.array(list(arcs.values())) + leave[sources] + paid[targets] - paid[sources]
        loops = np.arange(count)
        sources, targets = np.append(loops, sources % (count + 1)), np.append(loops, targets)
        weights = np.append(self._scale * np.log(self_loop), weights)
        order = np.argsort(sources, kind="stable")
        return Graph(
            np.searchsorted(sources[order], np.arange(count + 2)).astype(np.int32),
            targets[order].astype(np.int32),
            states[targets[order]].astype(np.int32),
            weights[order].astype(np.float32),
            (exits + leave - paid)[:count].astype(np.float32),
        )

    def _best_exits(self, exits: Floats) -> Floats:
        best = exits.tolist()
        for source, target in reversed(self._arcs):  # children were added after their parents
            best[source] = max(best[source], best[target])
        return np.array([*best[:-1], 0])
