"""Viterbi token passing (Young, Russell and Thornton, 1989): the one recursion in this package.

Alignment, the filler, keyword search and competing words differ only in their graph, in when
tokens may enter it, and in what is written down.
"""

from typing import NamedTuple

import numpy as np

from kws.base.compiled import kernel, step
from kws.base.types import Floats, Ints
from kws.search.graph import Graph

NOTE_NOTHING, NOTE_EXITS, NOTE_PATHS = range(3)
_BEAM_SLICES = 32
_NO_NODES = np.zeros(0, np.int32)


class Rules(NamedTuple):
    beam: float = np.inf  # drop a token this far behind the best one
    floor: float = -np.inf  # and any token below this
    crowd: int = 1 << 30  # narrow the beam so that about this many tokens live
    loop: bool = False  # the best token to leave the graph enters it again
    note: int = NOTE_NOTHING
    exit_floor: float = -np.inf  # the lowest exit that is noted


class Passage(NamedTuple):
    """A token's tag is the step at which it entered or, with NOTE_PATHS, its previous note."""

    exits: Floats  # the best score that leaves the graph after each step
    notes: Ints  # rows of step, node and tag
    note_scores: Floats


class _Tokens(NamedTuple):
    """Two rows of live tokens, the old and the new; `slot` finds a node's token in the new."""

    nodes: Ints
    scores: Floats
    tags: Ints
    slot: Ints


@step
def _move(
    graph: Graph, tokens: _Tokens, count: int, emissions: Floats, floor: float, beam: float
) -> tuple[int, float]:
    """Pass each old token along each of its arcs, keeping the best one in each node."""
    first_arc, arc_target, arc_state, arc_weight, _ = graph
    nodes, scores, tags, slot = tokens
    moved, cutoff = 0, floor
    for i in range(count):
        node, before, tag = nodes[0, i], scores[0, i], tags[0, i]
        # Unsigned indices spare numba the check for negative ones.
        for arc in range(np.uint64(first_arc[node]), np.uint64(first_arc[node + 1])):
            score = before + arc_weight[arc] + emissions[np.uint32(arc_state[arc])]
            if score > cutoff:
                cutoff = max(cutoff, score - beam)
                target = np.uint32(arc_target[arc])
                place = slot[target]
                if place < 0:
                    slot[target] = moved
                    nodes[1, moved], scores[1, moved], tags[1, moved] = target, score, tag
                    moved += 1
                elif score > scores[1, place]:
                    scores[1, place], tags[1, place] = score, tag
    return moved, cutoff


@step
def _thinned_cutoff(scores: Floats, cutoff: float, beam: float, crowd: int) -> float:
    """Histogram pruning: the cutoff, raised until no more than `crowd` scores lie above it."""
    width = beam / _BEAM_SLICES
    counts = np.zeros(_BEAM_SLICES + 1, np.int64)
    for score in scores:
        if score > cutoff:
            counts[min(int((score - cutoff) / width), _BEAM_SLICES)] += 1
    above = counts.sum()
    for dropped in range(_BEAM_SLICES - 1):
        if above <= crowd:
            break
        above -= counts[dropped]
        cutoff += width
    return cutoff


@step
def _prune(tokens: _Tokens, moved: int, cutoff: float) -> int:
    """Make the survivors the old tokens, the best first so that it sets the next cutoff."""
    nodes, scores, tags, slot = tokens
    count = best = 0
    for i in range(moved):
        slot[nodes[1, i]] = -1
        if scores[1, i] > cutoff:
            nodes[0, count], scores[0, count], tags[0, count] = (
                nodes[1, i],
                scores[1, i],
                tags[1, i],
            )
            if scores[0, count] > scores[0, best]:
                best = count
            count += 1
    nodes[0, 0], nodes[0, best] = nodes[0, best], nodes[0, 0]
    scores[0, 0], scores[0, best] = scores[0, best], scores[0, 0]
    tags[0, 0], tags[0, best] = tags[0, best], tags[0, 0]
    return count


@kernel
def _pass_tokens(
    graph: Graph,
    tokens: _Tokens,
    count: int,
    emissions: Floats,
    entries: Floats,
    first_step: int,
    left: float,
    rules: Rules,
    closed: Ints,
    closed_until: int,
) -> tuple[int, Floats, Ints, Floats]:
    nodes, scores, tags, slot = tokens
    exit_weight = graph.exit_weight
    exits = np.empty(len(emissions))
    notes, note_scores, noted = np.empty((64, 3), np.int32), np.empty(64, np.float32), 0
    for t in range(len(emissions)):
        entry = max(entries[t] if t < len(entries) else -np.inf, left if rules.loop else -np.inf)
        if entry > -np.inf:
            nodes[0, count], scores[0, count] = len(exit_weight), entry
            tags[0, count] = first_step + t
            count += 1
        moved, cutoff = _move(graph, tokens, count, emissions[t], rules.floor, rules.beam)
        if moved > rules.crowd:
            cutoff = _thinned_cutoff(scores[1, :moved], cutoff, rules.beam, rules.crowd)
        for i in range(len(closed) if t < closed_until else 0):
            if slot[closed[i]] >= 0:
                scores[1, slot[closed[i]]] = -np.inf
        count = _prune(tokens, moved, cutoff)

        while rules.note and noted + count > len(notes):
            notes = np.concatenate((notes, notes))
            note_scores = np.concatenate((note_scores, note_scores))
        left = -np.inf
        for i in range(count):
            leaving = scores[0, i] + exit_weight[nodes[0, i]]
            left = max(left, leaving)
            if rules.note == NOTE_PATHS or (rules.note and leaving > rules.exit_floor):
                notes[noted, 0], notes[noted, 1] = first_step + t, nodes[0, i]
                notes[noted, 2], note_scores[noted] = tags[0, i], leaving
                if rules.note == NOTE_PATHS:
                    tags[0, i] = noted
                noted += 1
        exits[t] = left
    return count, exits, notes[:noted], note_scores[:noted]


class TokenPasser:
    """The tokens in one graph. They live on from one `advance` to the next, until `reset`."""

    def __init__(self, graph: Graph, rules: Rules) -> None:
        self.graph = graph
        self._rules = rules._replace(
            beam=float(rules.beam), floor=float(rules.floor), exit_floor=float(rules.exit_floor)
        )
        shape = (2, len(graph.exit_weight) + 1)
        self._tokens = _Tokens(
            np.zeros(shape, np.uint32),
            np.zeros(shape),
            np.zeros(shape, np.int32),
            np.full(shape[1], -1, np.int32),
        )
        self.reset()

    def reset(self) -> "TokenPasser":
        self._count, self.steps, self._left = 0, 0, -np.inf
        return self

    def advance(
        self, emissions: Floats, entries: Floats, closed: Ints = _NO_NODES, closed_until: int = 0
    ) -> Passage:
        """Run over (steps, states) scores. A token with score `entries[t]` enters before step t.

        No token survives in a `closed` node during the first `closed_until` steps.
        """
        self._count, *passage = _pass_tokens(
            self.graph,
            self._tokens,
            self._count,
            np.ascontiguousarray(emissions, np.float32),
            entries,
            self.steps,
            self._left,
            self._rules,
            closed,
            closed_until,
        )
        self.steps += len(emissions)
        self._left = float(passage[0][-1]) if len(emissions) else self._left
        return Passage(*passage)  # type: ignore[arg-type]

    def best_score(self) -> float:
        """Of any live token, wherever it is."""
        return float(self._tokens.scores[0, 0]) if self._count else -np.inf

    def exit_scores(self) -> Floats:
        """The score with which a token would leave each node now."""
        scores = np.full(len(self.graph.exit_weight), -np.inf)
        scores[self._tokens.nodes[0, : self._count]] = self._tokens.scores[0, : self._count]
        return np.asarray(scores + self.graph.exit_weight)


AT_START = np.zeros(1)  # entries: one token, before the first step


@kernel
def trace_back(notes: Ints, note_scores: Floats, steps: int) -> Ints:
    """The node at each step of the best path that ends well; empty if none does."""
    best, best_score = -1, -np.inf
    for note in range(len(notes) - 1, -1, -1):
        if notes[note, 0] != steps - 1:
            break
        if note_scores[note] > best_score:
            best, best_score = note, note_scores[note]
    path = np.empty(steps if best >= 0 else 0, np.int64)
    for t in range(len(path) - 1, -1, -1):
        path[t], best = notes[best, 1], notes[best, 2]
    return path
