"""Competing words: the paper's background set, carried up from phones to words.

The audio around a candidate is decoded twice with a loop of common words, each paying its prior:
once through the keyword, and once with the keyword barred. The audio thus picks each candidate's
own background set, be it one word ("subject" for "object") or several ("a tension").
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from kws.acoustic.scorer import Scorer
from kws.acoustic.tied_states import PAUSES, TiedStates
from kws.base.types import Floats, Ints, seconds_to_frames
from kws.confidence.candidates import AlignedCandidate
from kws.search.graph import START, Graph, GraphBuilder
from kws.search.token_passing import AT_START, TRACE_EXITS, DecoderOptions, TokenPasser
from kws.text.lexicon import BOUNDARY, Phones, Pronunciation
from kws.text.pronouncing import Word

_PAUSE_WEIGHT = -0.7
_SLACK_SECONDS = 0.15  # how far the keyword's edges may move
_MAX_ACTIVE = 330  # live tokens; in noise the beam alone would keep tens of thousands
_LARGEST_LOG_ODDS = 30.0  # the beam may leave one side with no path at all
_LOWEST_PRIOR = 2e-5
_PHRASE_BONUS = 5.0  # for each word after the first
_WORD_FILLER_MARGIN = 0.7  # a keyword at half the odds of other words is still a candidate


class KeywordPrior(NamedTuple):
    """A keyword is likelier than its words' unigram priors say.

    Whoever searches for a word expects to hear it now and then, so each prior has a floor; and
    words that are searched for together go together. Calibration learns how much both matter.
    """

    total: float  # the sum of the words' log priors
    words: int

    @classmethod
    def of(cls, candidate: AlignedCandidate) -> "KeywordPrior":
        words = [word.text for word, _, _ in candidate.alignment.word_spans()]
        known = (candidate.query.log_priors.get(word, -math.inf) for word in words)
        return cls(sum(math.log(math.exp(each) + _LOWEST_PRIOR) for each in known), len(words))


@dataclass(frozen=True, eq=False)
class LexicalTree:
    """The competing words as a prefix tree of one scorer's states."""

    graph: Graph

    @classmethod
    def of(cls, scorer: Scorer, words: Sequence[tuple[Word, float]]) -> "LexicalTree":
        """From words with their log priors."""
        builder = GraphBuilder(scorer.tying, scorer.scale, share=True)
        pauses = [(Word(pause, [Pronunciation((pause,))]), _PAUSE_WEIGHT) for pause in PAUSES]
        for word, log_prior in [*pauses, *words]:
            for pronunciation in word.pronunciations:
                builder.finish((builder.add_phones(START, pronunciation)[-1],), log_prior)
        return cls(builder.build(look_ahead=True))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "LexicalTree":
        counts, targets = arrays["arc_counts"], arrays["arc_jumps"].cumsum(dtype=np.int32)
        graph = Graph(
            np.append(0, counts).cumsum(dtype=np.int32),
            targets,
            arrays["node_states"].astype(np.int32)[targets],
            arrays["arc_weights"].astype(np.float32),
            arrays["exit_weights"].astype(np.float32),
        )
        return cls(graph)

    def to_arrays(self) -> dict[str, Any]:
        """Differences and half precision, which compress to a tenth."""
        graph = self.graph
        return {
            "arc_counts": np.diff(graph.first_arc).astype(np.int16),
            "arc_jumps": np.diff(graph.arc_target, prepend=0).astype(np.int32),
            "node_states": graph.arc_state[graph.first_arc[:-2]].astype(np.int16),  # the self-loops
            "arc_weights": graph.arc_weight.astype(np.float16),
            "exit_weights": graph.exit_weight.astype(np.float16),
        }

    @cached_property
    def _is_exit(self) -> Any:
        return np.isfinite(self.graph.exit_weight)

    @cached_property
    def _parents(self) -> Ints:
        sources = np.repeat(np.arange(len(self.graph.first_arc) - 1), np.diff(self.graph.first_arc))
        parents = np.empty(len(self.graph.exit_weight), int)
        onward = sources != self.graph.arc_target
        parents[self.graph.arc_target[onward]] = sources[onward]
        return parents

    def phones_to(self, tying: TiedStates, node: int) -> Phones:
        states = []
        while node < len(self._parents):
            states.append(self.graph.arc_state[self.graph.first_arc[node]])  # its self-loop's
            node = self._parents[node]
        places = np.searchsorted(tying.first_states, states[:: -tying.positions], side="right") - 1
        return tuple(tying.phones[place // tying.positions] for place in places)

    def last_node(self, tying: TiedStates, pronunciation: Pronunciation) -> int | None:
        """Where a word ends or, for a stem, where the words that continue it go through."""
        states = tying.table[tying.triphones(pronunciation)].ravel()
        node = len(self.graph.exit_weight)
        for left, state in zip(range(len(states), 0, -1), states, strict=True):
            arcs = slice(self.graph.first_arc[node], self.graph.first_arc[node + 1])
            targets = self.graph.arc_target[arcs]
            ends = left == 1 and pronunciation.following == BOUNDARY
            fits = (self.graph.arc_state[arcs] == state) & (self._is_exit[targets] == ends)
            if not len(found := targets[fits & (targets != node)]):
                return None
            node = int(found[0])
        return node


class WordLoopVerifier:
    def __init__(self, scorer: Scorer, tree: LexicalTree, beam: float) -> None:
        self._tying, self._tree, self._beam = scorer.tying, tree, beam
        self._words = TokenPasser(
            tree.graph, DecoderOptions(beam, max_active=_MAX_ACTIVE, loop=True)
        )
        self._slack = math.ceil(seconds_to_frames(_SLACK_SECONDS) / scorer.stride)
        self._nodes: dict[tuple[Pronunciation, ...], Ints] = {}

    def log_odds(self, candidate: AlignedCandidate) -> float:
        """Of the keyword against the best words without it, priors included."""
        query, scores, offset = candidate.query, candidate.scores, candidate.span.start
        spans = [(w, offset + a, offset + b) for w, a, b in candidate.alignment.word_spans()]
        own_scores = scores[:, query.aligner.states]
        ratio = self.log_ratio(scores, query.passer, own_scores, spans, at_end=candidate.at_end)
        log_odds = ratio + KeywordPrior.of(candidate).total
        return min(max(log_odds, -_LARGEST_LOG_ODDS), _LARGEST_LOG_ODDS)

    def beats_word_fillers(self, candidate: AlignedCandidate) -> bool:
        """A plain yes or no for the paper's measures, which have no calibration."""
        margin = _WORD_FILLER_MARGIN + _PHRASE_BONUS * (len(candidate.query.slots) - 1)
        return self.log_odds(candidate) > -margin

    def log_ratio(
        self,
        scores: Floats,
        keyword: TokenPasser,
        keyword_scores: Floats,
        spans: Sequence[tuple[Word, int, int]],
        *,
        at_end: bool,
    ) -> float:
        """By how much the keyword, with no prior of its own, beats the best words without it.

        A phrase is as sure as its least sure word. `spans` place its words in `scores`, which is
        (steps, states). With `at_end` the speech stops there, so no word may be left unfinished.
        """
        first, last = max(0, spans[0][1] - self._slack), spans[-1][2] + self._slack
        ratios = []
        for word, start, end in spans:
            barred = self._barred_nodes(word)
            until = end + max(self._slack, (end - start) // 2)
            exits = self._words.reset().advance(scores, AT_START, barred, until).exits
            without = exits[-1] if at_end else self._words.best_score()

            entries = np.append(AT_START, exits)[first : spans[0][1] + self._slack]
            ends = keyword.reset().advance(keyword_scores[first:last], entries).exits
            resume = max(first + 1, spans[-1][2] - self._slack)
            exits = self._words.reset().advance(scores[resume:], ends[resume - first - 1 :]).exits
            through = exits[-1] if at_end and len(exits) else self._words.best_score()
            if last >= len(scores):
                through = max(through, ends[-1])
            ratios.append(through - without if through > -np.inf else -np.inf)
        return float(min(ratios))

    def best_words(self, scores: Floats) -> list[tuple[int, int, Phones]]:
        """The first step, end and phones of each word on the best path through (steps, states)."""
        output = self._tracing.reset().advance(scores, AT_START)
        order = np.lexsort((output.trace_scores, output.trace[:, 0]))
        best = {step: (node, origin) for step, node, origin in output.trace[order].tolist()}
        words, end = [], max(best, default=-1) + 1
        while end:
            node, start = best[end - 1]
            words.append((start, end, self._tree.phones_to(self._tying, node)))
            end = start
        return words[::-1]

    @cached_property
    def _tracing(self) -> TokenPasser:
        options = DecoderOptions(
            self._beam, max_active=10 * _MAX_ACTIVE, loop=True, trace=TRACE_EXITS
        )
        return TokenPasser(self._tree.graph, options)

    def _barred_nodes(self, word: Word) -> Ints:
        """Homophones share these nodes, so they are barred too: nothing could tell them apart."""
        if (key := tuple(word.pronunciations)) not in self._nodes:
            nodes = (self._tree.last_node(self._tying, each) for each in key)
            self._nodes[key] = np.array([node for node in nodes if node is not None], np.int32)
        return self._nodes[key]
